"""Makes Redis agree with PostgreSQL again, while buyers are buying."""

import logging

from inventory import ledger
from inventory.live import SaleMissing, state
from inventory.live.sold_out import rebuild_filter
from inventory.live.state import Counters
from inventory.locks import locked_sale
from inventory.models import Sale
from orders.reconciliation.rebuild import rebuild
from orders.settlement.already_settled import ack_already_settled

logger = logging.getLogger(__name__)


def agrees(sale: Sale, counters: Counters) -> bool:
    """Without the row lock this may be False for a healthy sale. `reconcile` then does nothing."""
    return (
        counters.have_history_of(sale)
        and counters.left == max(0, sale.unsold - counters.queued)
        and not counters.needs_filter
    )


def reconcile(*, sale_id: int) -> str:
    """Mend the sale, or rebuild it if Redis lost any of it. Returns what was done."""
    try:
        ledger.apply_to_redis(sale_id)  # Before the lock, since there may be much to apply.
        with locked_sale(sale_id) as sale:
            try:
                drift, counters = _correct(sale)
            except SaleMissing:
                state.close(sale_id)  # Under the lock, so that no newer load is closed.
                raise
    except SaleMissing:
        return rebuild(sale_id=sale_id)
    if counters.needs_filter:
        rebuild_filter(sale_id, winners=max(sale.stock, counters.winners))
    return f"mended by {drift:+d} units" if drift else "in order"


def _correct(sale: Sale) -> tuple[int, Counters]:
    """The drift that was mended. Raises SaleMissing if it takes a rebuild."""
    ack_already_settled(sale.pk)
    ledger.apply_to_redis(sale.pk)
    if state.read_counters(sale.pk).revision < sale.revision:
        state.push_settings(sale)
    counters = state.read_counters(sale.pk)
    if not counters.have_history_of(sale):
        raise SaleMissing(sale.pk)
    drift = state.correct_stock(sale)
    if drift:
        sale.mended += abs(drift)
        sale.save(update_fields=["mended"])
        logger.warning("Sale %s was mended by %+d units", sale.pk, drift)
    return drift, counters
