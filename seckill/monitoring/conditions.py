"""Each condition that needs an operator is read once, into its metrics and its warnings.

/metrics shows the metrics. The admin's first page, each sale's console and `preflight` show the
warnings. Purchases are accepted without a worker, beat, a payment provider or the shop's endpoint.
So nothing else would show that one of them has stopped.

Each open console reads the conditions once a second. So they write nothing, and a metric that
leads to no warning is not among them.
"""

import contextlib
from collections.abc import Iterable, Iterator

from django.utils.translation import gettext_lazy as _
from prometheus_client.core import GaugeMetricFamily, Metric
from redis import RedisError

from inventory.common.features import collect
from orders import heartbeats
from orders.models import Loss, Payment, RejectedClaim
from seckill.auth.buyer_claims import sales_under_another_claim

Readings = Iterator[Metric | str]
_WITHOUT = {
    "beat": _("Beat is not running: no order expires, and nothing is repaired or sent."),
    "settlement": _("No worker is running: accepted purchases become orders late, or not at all."),
    "webhooks": _("No worker serves the webhooks queue: the shop hears nothing."),
}


def all_warnings() -> list[str]:
    return warnings_among([*of_processes(), *of_the_work()])


def warnings_among(readings: Iterable[Metric | str]) -> list[str]:
    return [each for each in readings if isinstance(each, str)]


def of_processes() -> Readings:
    """While Redis is down, nothing is known about the processes."""
    with contextlib.suppress(RedisError):
        running = GaugeMetricFamily(
            "seckill_running", "1 if a process has this role", labels=["role"]
        )
        for role, is_running in heartbeats.running().items():
            running.add_metric([role], is_running)
            if not is_running:
                yield str(_WITHOUT[role])
        yield running


def of_the_work() -> Readings:
    yield from _unreviewed()
    yield from sales_under_another_claim().values()
    if count := Payment.objects.filter(failed_refund_amount__gt=0).count():
        yield _("Payments whose refund failed, and is still owed: %d") % count
    for read in collect("health", "CONDITIONS"):
        yield from read()


def _unreviewed() -> Readings:
    text = _(
        "PostgreSQL has lost commits of sale %d. It is paused, and none of its orders expires "
        "until you have reviewed that under Losses of commits."
    )
    losses = Loss.objects.filter(reviewed=False).values_list("sale_id", flat=True)
    yield from (text % sale_id for sale_id in losses)
    yield GaugeMetricFamily("seckill_losses", "Losses of commits that await review", len(losses))
    if count := RejectedClaim.objects.filter(reviewed=False).count():
        yield _("Rejected claims, which keep their units until you review them: %d") % count
    yield GaugeMetricFamily("seckill_claims_rejected", "Claims that await review", count)
