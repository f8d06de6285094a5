"""These checks say whether the shop takes its webhooks.

A webhook that has failed is not due again for a while. So a dead endpoint causes no lag, and shows
only in the age of the webhooks that wait for another try.
"""

from datetime import timedelta

from django.conf import settings
from django.db.models import F, Min
from django.utils import timezone
from django.utils.translation import gettext as _
from prometheus_client.core import GaugeMetricFamily

from inventory.common.client import Client
from inventory.database import database_now
from orders import outbox
from orders.models import Event
from seckill.features.webhooks import delivery
from seckill.monitoring.conditions import Readings
from seckill.preflight.services import Calls, knock

BRIEF_FAILURE = timedelta(seconds=30)  # The first four tries of a webhook fit into this.


def webhook_lag() -> GaugeMetricFamily:
    now = database_now()
    oldest = delivery.due_events().aggregate(at=Min("due_at", default=now))
    packed = delivery.unsent_batches().order_by("pk").values_list("created_at", flat=True).first()
    waited_s = (now - min(oldest["at"], packed or now)).total_seconds()
    return GaugeMetricFamily("seckill_webhook_lag_seconds", "Of the oldest one due", waited_s)


def undelivered_webhooks() -> Readings:
    now, retried = database_now(), _oldest_to_retry()
    since = outbox.time_of(retried) if retried else now
    failing_s = (now - since).total_seconds()
    failed = Event.objects.filter(state=Event.State.FAILED).count()
    yield GaugeMetricFamily("seckill_webhook_failing_seconds", "Of the oldest to retry", failing_s)
    yield GaugeMetricFamily("seckill_webhooks_failed", "Webhooks given up on", failed)
    if not settings.SECKILL_WEBHOOK_URL:
        return
    if delivery.is_gone():
        yield _("The shop answered 410 Gone, so no webhook is sent until you use Send again.")
    elif retried and now - since > BRIEF_FAILURE:
        text = _("Webhooks to the shop have been failing since %(since)s: %(error)s")
        local = f"{timezone.localtime(since):%Y-%m-%d %H:%M:%S}"
        yield text % {"since": local, "error": retried.last_error}
    if failed:
        yield _("Some webhooks failed every try. Mend the shop's endpoint, then use Send again.")


def call_the_shop(client: Client) -> Calls:
    if url := settings.SECKILL_WEBHOOK_URL:
        yield "webhooks", "SECKILL_WEBHOOK_URL", knock(client, url)


def _oldest_to_retry() -> Event | None:
    failing = Event.objects.filter(state=Event.State.PENDING, attempts__gt=0)
    # With a plain Min("pk"), PostgreSQL may walk the primary key past a week of delivered events.
    return Event.objects.filter(pk=failing.aggregate(id=Min(F("pk") + 0))["id"]).first()


CONDITIONS, METRICS, PREFLIGHT_CALLS = [undelivered_webhooks], [webhook_lag], [call_the_shop]
