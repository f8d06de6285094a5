"""Beat applies the notices that had to wait, and clears away those that waited in vain."""

from inventory.common.supervision import surviving
from orders.models import Notice
from seckill.features.refunds import notices


def apply_waiting_notices() -> None:
    with surviving("payment notices"):
        notices.apply_notices(notices=Notice.objects.all())


BEFORE_EXPIRY = [apply_waiting_notices]
CHORES = [notices.forget_stale_notices, notices.report_idle_reservations]
