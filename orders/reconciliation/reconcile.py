"""Makes Redis agree with PostgreSQL about one sale, while buyers are buying.

A Redis that has seen the same history needs only its counters set right. Any other is rebuilt.
"""

import logging

from inventory import ledger
from inventory.live import SaleMissing, state
from inventory.live.state import Counters
from inventory.locks import locked_sale
from inventory.models import Sale
from orders.reconciliation.outcome import Repair, Result
from orders.reconciliation.rebuild import rebuild
from orders.settlement.already_settled import ack_already_settled

logger = logging.getLogger(__name__)


def agrees(sale: Sale, counters: Counters) -> bool:
    """Without the row lock this may be False for a healthy sale. `reconcile` then does nothing."""
    if not counters.have_history_of(sale):
        return False
    pairs = zip(sale.free_by_variant, counters.by_variant, strict=False)
    expected = [max(0, unsold - variant.queued) for unsold, variant in pairs]
    found = [variant.left for variant in counters.by_variant]
    return found == expected and counters.left == sum(expected)


def reconcile(*, sale_id: int) -> Repair:
    """Mend the sale, or rebuild it if Redis lost any of it. Returns what was done."""
    try:
        ledger.apply_to_redis(sale_id)  # There may be much to apply, so this is before the lock.
        with locked_sale(sale_id) as sale:
            try:
                return _correct(sale)
            except SaleMissing:
                state.close(sale_id)  # The lock makes sure that no newer load is closed.
                raise
    except SaleMissing:
        return rebuild(sale_id=sale_id)


def _correct(sale: Sale) -> Repair:
    """Mends a locked sale's counters. Raises SaleMissing if that takes a rebuild."""
    ack_already_settled(sale.pk)
    ledger.apply_to_redis(sale.pk)
    if state.read_counters(sale.pk).revision < sale.revision:
        state.push_settings(sale)
    counters = state.read_counters(sale.pk)
    if not counters.have_history_of(sale):
        raise SaleMissing(sale.pk)
    added, taken = state.correct_stock(sale)
    repair = Repair(Result.MENDED if added or taken else Result.IN_ORDER, added, taken)
    sale.mended, sale.awaits_load = sale.mended + added + taken, False
    sale.save(update_fields=["mended", "awaits_load"])
    if repair.result is Result.MENDED:
        logger.warning("Sale %s was %s", sale.pk, repair)
    return repair
