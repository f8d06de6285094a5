"""Makes Redis agree with PostgreSQL again, while buyers are buying."""

import logging
from collections.abc import Iterator
from itertools import chain

from django.db.models import QuerySet

from inventory import ledger
from inventory.database import pages
from inventory.live import SaleMissing, claims, state
from inventory.live.load import Load, Purchase
from inventory.live.sold_out import LEASE_MS, rebuild_filter
from inventory.live.state import Counters
from inventory.locks import locked_sale
from inventory.models import Sale
from orders.models import LIVE, Order, Status
from orders.settlement.already_settled import ack_already_settled, unstored

logger = logging.getLogger(__name__)


def agrees(sale: Sale, counters: Counters) -> bool:
    """Without the row lock this may be False for a healthy sale. `reconcile` then does nothing."""
    return (
        _has_same_history(sale, counters)
        and counters.left == max(0, sale.unsold - counters.queued)
        and not counters.needs_filter
    )


def reconcile(*, sale_id: int, rebuild: bool = False) -> str:
    """Mend the sale, or rebuild it if Redis lost any of it. Returns what was done."""
    with locked_sale(sale_id) as sale:
        if sale.archived_at:
            return "archived"
        drift = None if rebuild else _correct(sale)
        if drift is None:
            _rebuild(sale)
            sale.rebuilds += 1
            sale.save(update_fields=["rebuilds"])
            logger.warning("Sale %s was rebuilt in Redis", sale_id)
            return "rebuilt"
        if drift:
            sale.mended += abs(drift)
            sale.save(update_fields=["mended"])
            logger.warning("Sale %s was mended by %+d units", sale_id, drift)
        counters = state.read_counters(sale_id)
        if counters.needs_filter:
            rebuild_filter(sale_id, winners=max(sale.stock, counters.winners))
    return f"mended by {drift:+d} units" if drift else "in order"


def _has_same_history(sale: Sale, counters: Counters) -> bool:
    counts = (counters.settled, counters.cursor, counters.revision)
    return counters.keys_intact and counts == (sale.settled, sale.ledger_head, sale.revision)


def _correct(sale: Sale) -> int | None:
    """The drift that was mended, or None if it takes a rebuild."""
    try:
        ack_already_settled(sale.pk)
        ledger.apply_to_redis(sale.pk)
        if state.read_counters(sale.pk).revision < sale.revision:
            state.push_settings(sale)
        return (
            state.correct_stock(sale)
            if _has_same_history(sale, state.read_counters(sale.pk))
            else None
        )
    except SaleMissing:
        return None


def _rebuild(sale: Sale) -> None:
    load = Load(sale)
    # In this order, a key that several purchases share ends up with the one that counts.
    load.add(purchases(sale.orders.filter(status=Status.FAILED)))
    for batch in claims.read_all(sale.pk):
        queued = unstored(sale.pk, batch)
        claims.discard(sale.pk, list(set(batch).difference(queued)))
        load.add(Purchase(*claim[1:], "queued", claim.quantity) for claim in queued)
    load.add(purchases(sale.orders.exclude(status=Status.FAILED)))
    load.finish(wait_ms=LEASE_MS)  # Some process may hold a lease that Redis has forgotten.


def purchases(orders: QuerySet[Order]) -> Iterator[Purchase]:
    rows = orders.values_list("id", "buyer", "idempotency_key", "quantity", "failure", "status")
    for order_id, buyer, key, quantity, failure, status in chain.from_iterable(pages(rows, "id")):
        held = quantity if status in LIVE else 0
        yield Purchase(order_id, buyer, key, quantity, failure or "ordered", held)
