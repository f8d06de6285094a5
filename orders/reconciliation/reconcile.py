"""Makes Redis agree with PostgreSQL about one sale, while buyers are buying.

A Redis whose chain leads on from PostgreSQL's head needs only its counters set right. Any other
is rebuilt.
"""

import logging
from collections import Counter
from typing import NamedTuple

from inventory import ledger
from inventory.journal import backlog
from inventory.journal.links import LOCKED, read_head
from inventory.live import SaleMissing, state
from inventory.live.state import Counters
from inventory.locks import locked_sale, require_locked
from inventory.models import Link, Sale
from orders.reconciliation.rebuild import Repair, Result, rebuild

logger = logging.getLogger(__name__)


class Comparison(NamedTuple):
    counters: Counters
    queued: Counter[int]  # The units that have been won and are not yet in orders, by variant.
    claims: int
    is_forked: bool  # Whether Redis lacks a link of PostgreSQL's, or has one it can never push.


def compare(sale: Sale) -> Comparison:
    """Reads both stores as they stood at one link. Under the lock, none leaves the journal."""
    require_locked(sale.pk)
    head = read_head(sale.pk)
    counters, position = state.read_counters_and_position(sale.pk, head)
    committed = max(head.number, counters.committed)
    in_journal = backlog.with_claims().filter(sale=sale, number__lte=committed)
    in_tail = position.links_after(committed, sale.pk)
    waiting = [
        *in_journal.values_list("size", "units"),
        *((link.size, link.units) for link in in_tail if link.kind == Link.Kind.PURCHASES),
    ]
    # Under the sale's lock, a locked link that is not committed has been rolled back.
    is_forked = not counters.has_head or any(link.kind == LOCKED for link in in_tail)
    return Comparison(
        counters,
        queued=backlog.count_units(units for _, units in waiting),
        claims=sum(size for size, _ in waiting),
        is_forked=is_forked or committed > read_head(sale.pk).number,
    )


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
    ledger.apply_to_redis(sale.pk)
    counters, queued, claims, is_forked = compare(sale)
    seen = (counters.accepted, counters.cursor, counters.revision, len(counters.left_by_variant))
    known = (sale.settled + claims, sale.ledger_head, sale.revision, len(sale.free_by_variant))
    if is_forked or not counters.keys_intact or seen != known:
        raise SaleMissing(sale.pk)
    pairs = enumerate(zip(sale.free_by_variant, counters.left_by_variant, strict=True))
    drift = [max(0, free - queued[number]) - left for number, (free, left) in pairs]
    if any(drift) or counters.left != sum(counters.left_by_variant):
        state.correct_stock(sale.pk, drift)
    added, taken = sum(max(0, each) for each in drift), sum(max(0, -each) for each in drift)
    repair = Repair(Result.MENDED if added or taken else Result.IN_ORDER, added, taken)
    sale.mended, sale.awaits_load = sale.mended + added + taken, False
    sale.save(update_fields=["mended", "awaits_load"])
    if repair.result is Result.MENDED:
        logger.warning("Sale %s was %s", sale.pk, repair)
    return repair
