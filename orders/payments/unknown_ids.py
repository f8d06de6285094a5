"""A payment may name an order that does not exist.

Usually that order is still a claim, and the payment waits for it. This module picks out the other
cases: the shop's own order numbers, and IDs that were rounded on their way.
"""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from inventory.journal import backlog
from orders import batch_sql

MAX_EXACT_IN_JAVASCRIPT = 2**53
RECENT = timedelta(days=30)
CLOCK_MARGIN = timedelta(hours=1)


def other_goods(order_ids: set[int]) -> set[int]:
    """Picks the shop's own numbers."""
    return _unstored({order_id for order_id in order_ids if not is_recent(order_id)})


def rounded_ids(order_ids: set[int]) -> set[int]:
    """Picks the IDs that JavaScript may have rounded, and that neither an order nor a claim has."""
    unknown = _unstored({each for each in order_ids if each > MAX_EXACT_IN_JAVASCRIPT})
    if not unknown:
        return unknown
    pattern = rf'\["({"|".join(map(str, unknown))})",'
    claims = backlog.claims_of(backlog.with_claims().filter(content__regex=pattern))
    unknown -= {claim.order_id for claim in claims}
    return _unstored(unknown)  # A claim may have become an order meanwhile.


def is_recent(order_id: int) -> bool:
    """An ID of Seckill's tells the time at which it was made."""
    now = timezone.now()
    try:
        made_at = settings.SECKILL_ID_LAYOUT.decode(order_id).time
    except (ValueError, OverflowError):
        return False
    return now - RECENT <= made_at <= now + CLOCK_MARGIN


def _unstored(order_ids: set[int]) -> set[int]:
    return order_ids.difference(row.id for row in batch_sql.find_orders(list(order_ids)))
