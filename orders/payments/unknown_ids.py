"""Order IDs that no order has. Most are of claims that are about to be stored, but not all."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone
from redis import RedisError

from inventory.live import contents
from inventory.models import Sale
from orders import batch_sql

MAX_EXACT_IN_JAVASCRIPT = 2**53
RECENT = timedelta(days=30)
CLOCK_MARGIN = timedelta(hours=1)


def other_goods(order_ids: set[int]) -> set[int]:
    """Those that are the shop's own numbers: an ID of ours holds the time at which it was made."""
    now, layout = timezone.now(), settings.SECKILL_ID_LAYOUT

    def is_recent(order_id: int) -> bool:
        try:
            return now - RECENT <= layout.decode(order_id).time <= now + CLOCK_MARGIN
        except (ValueError, OverflowError):
            return False

    return _unstored({order_id for order_id in order_ids if not is_recent(order_id)})


def rounded_ids(order_ids: set[int]) -> set[int]:
    """Those that JavaScript may have rounded, and that neither an order nor a claim has."""
    unknown = _unstored({each for each in order_ids if each > MAX_EXACT_IN_JAVASCRIPT})
    if not unknown:
        return unknown
    try:
        for sale_id in Sale.objects.live().order_by("-pk").values_list("pk", flat=True):
            asked = list(unknown)
            found = zip(asked, contents.results(sale_id, asked), strict=True)
            if not (unknown := {order_id for order_id, result in found if result is None}):
                break
    except RedisError:
        return set()  # In doubt, the money is recorded.
    return _unstored(unknown)


def _unstored(order_ids: set[int]) -> set[int]:
    return order_ids.difference(row[0] for row in batch_sql.find_orders(list(order_ids)))
