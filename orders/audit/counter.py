"""Redis's counter against PostgreSQL's. Holds the row lock for one batch's worth of work."""

from django.db.models import Sum

from inventory import claims, mirror
from inventory.locks import locked_sale
from inventory.mirror import Reading
from inventory.models import Sale
from orders.stored import stored_verdicts


def check_counter(sale_id: int) -> tuple[Sale, Reading | None, list[str]]:
    with locked_sale(sale_id) as sale:
        if sale.archived_at:
            return sale, None, []
        reading, head = mirror.inspect_with_head(sale_id, claims.BATCH)
        # What is on its way: claims stored but not yet deleted, movements not yet carried.
        stored = stored_verdicts(sale_id, head)
        queued = reading.queued - sum(found.quantity for found in stored)
        coming = sale.movements.filter(number__gt=reading.cursor).aggregate(units=Sum("units"))
    left = reading.left + (coming["units"] or 0)
    settled = reading.settled + len(stored)
    broken = []
    if left + queued != sale.unsold:
        name = "stranded" if left + queued < sale.unsold else "phantom_stock"
        broken.append(
            f"{name}: {sale.unsold} units are unsold, but Redis has {left} left and {queued} queued"
        )
    if settled != sale.settled:
        broken.append(f"lost_writes: Redis has settled {settled} claims, PostgreSQL {sale.settled}")
    if reading.cursor > sale.ledger_head:
        broken.append(f"ledger_ahead: Redis is at {reading.cursor}, of {sale.ledger_head} entries")
    if not reading.whole:
        broken.append("lost_keys: a key of this sale, or a queued claim, is gone from Redis")
    return sale, reading, broken
