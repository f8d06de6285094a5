"""Redis's counter against PostgreSQL's. Holds the row lock for one batch's worth of work."""

from django.db.models import Sum

from inventory.live import claims, state
from inventory.live.state import Counters
from inventory.locks import locked_sale
from inventory.models import Sale
from orders.settlement.already_settled import already_settled


def check_counter(sale_id: int) -> tuple[Sale, Counters | None, list[str]]:
    with locked_sale(sale_id) as sale:
        if sale.archived_at:
            return sale, None, []
        counters, head = state.read_counters_and_head(sale_id, claims.BATCH)
        # What is on its way: claims stored but not yet deleted, movements not yet applied.
        stored = already_settled(sale_id, head)
        queued = counters.queued - sum(found.quantity for found in stored)
        coming = sale.movements.filter(number__gt=counters.cursor).aggregate(units=Sum("units"))
    left = counters.left + (coming["units"] or 0)
    settled = counters.settled + len(stored)
    broken = []
    if left + queued != sale.unsold:
        name = "stranded" if left + queued < sale.unsold else "phantom_stock"
        broken.append(
            f"{name}: {sale.unsold} units are unsold, but Redis has {left} left and {queued} queued"
        )
    if settled != sale.settled:
        broken.append(f"lost_writes: Redis has settled {settled} claims, PostgreSQL {sale.settled}")
    if counters.cursor > sale.ledger_head:
        broken.append(
            f"ledger_ahead: Redis is at {counters.cursor}, of {sale.ledger_head} movements"
        )
    if not counters.keys_intact:
        broken.append("lost_keys: a key of this sale, or a queued claim, is gone from Redis")
    return sale, counters, broken
