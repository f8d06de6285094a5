"""Makes Redis agree with PostgreSQL again, while buyers are buying."""

import logging
from collections.abc import Iterator
from itertools import chain

from django.db.models import QuerySet

from inventory import claims, ledger, mirror
from inventory.bloom import rebuild_filter
from inventory.database import pages
from inventory.flag import LEASE_MS
from inventory.loading import Load, Purchase
from inventory.locks import locked_sale
from inventory.mirror import Reading
from inventory.models import Sale
from inventory.store.scripts import SaleMissing
from orders.models import LIVE, Order, Status
from orders.stored import finish_stored, unstored

logger = logging.getLogger(__name__)


def agrees(sale: Sale, reading: Reading) -> bool:
    """Without the row lock this may be False for a healthy sale. `reconcile` then does nothing."""
    return (
        _has_same_history(sale, reading)
        and reading.left == max(0, sale.unsold - reading.queued)
        and not reading.needs_filter
    )


def reconcile(*, sale_id: int, rebuild: bool = False) -> str:
    """Mend the sale, or rebuild it if Redis lost any of it. Returns what was done."""
    with locked_sale(sale_id) as sale:
        if sale.archived_at:
            return "archived"
        drift = None if rebuild else _mend(sale)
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
        reading = mirror.inspect(sale_id)
        if reading.needs_filter:
            rebuild_filter(sale_id, winners=max(sale.stock, reading.winners))
    return f"mended by {drift:+d} units" if drift else "in order"


def _has_same_history(sale: Sale, reading: Reading) -> bool:
    counts = (reading.settled, reading.cursor, reading.revision)
    return reading.whole and counts == (sale.settled, sale.ledger_head, sale.revision)


def _mend(sale: Sale) -> int | None:
    """The drift that was mended, or None if it takes a rebuild."""
    try:
        finish_stored(sale.pk)
        ledger.carry(sale.pk)
        if mirror.inspect(sale.pk).revision < sale.revision:
            mirror.push_terms(sale)
        return mirror.mend(sale) if _has_same_history(sale, mirror.inspect(sale.pk)) else None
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
