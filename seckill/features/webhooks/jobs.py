"""Beat wakes a worker whenever a webhook is due, and deletes those that failed long ago."""

from datetime import datetime, timedelta

from django.conf import settings

from orders.models import Event
from orders.tasks import send_unless_waiting
from seckill.features.webhooks import delivery
from seckill.features.webhooks.tasks import deliver_webhooks

KEEP_FAILED = timedelta(days=90)
DELETED_PER_TURN = 50_000


def trigger_webhooks() -> None:
    if settings.SECKILL_WEBHOOK_URL and delivery.has_work():
        send_unless_waiting(deliver_webhooks, "webhooks")


def forget_failed_webhooks(*, now: datetime) -> None:
    """The time runs from the last try, so sending one again starts it anew."""
    old = Event.objects.filter(state=Event.State.FAILED, due_at__lt=now - KEEP_FAILED)
    old.filter(pk__in=old.values("pk")[:DELETED_PER_TURN]).delete()


JOBS = [(trigger_webhooks, 0.5)]
CHORES = [forget_failed_webhooks]
