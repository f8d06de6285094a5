"""These checks say whether draws are late, and whether the beacon answers."""

import asyncio
from datetime import timedelta

from django.conf import settings
from django.db.models import Min
from django.utils import timezone
from django.utils.translation import gettext as _
from prometheus_client.core import GaugeMetricFamily

from inventory.common.client import Client, NoAnswer
from inventory.database import database_now
from orders.models import Draw
from seckill.features.raffles import beacon, formula
from seckill.features.raffles.draw import due_raffles
from seckill.monitoring.conditions import Readings
from seckill.preflight.services import Calls


def draw_lag() -> GaugeMetricFamily:
    now = database_now()
    late_s = (now - due_raffles().aggregate(at=Min("draw_at", default=now))["at"]).total_seconds()
    return GaugeMetricFamily("seckill_draw_lag_seconds", "Of the most overdue draw", max(0, late_s))


def waiting_draws() -> Readings:
    text = _("The draw of sale %(sale)d waits, since the beacon gives no round. %(error)s")
    for draw in Draw.objects.filter(sale__in=due_raffles()).exclude(error=""):
        yield text % {"sale": draw.pk, "error": draw.error}


def call_the_beacon(client: Client) -> Calls:
    if url := settings.SECKILL_BEACON_URL:
        yield "beacon", "SECKILL_BEACON_URL", asyncio.to_thread(_fetch_a_past_round, url)


def _fetch_a_past_round(relay: str) -> str:
    try:
        beacon.fetch_signature(relay, formula.round_after(timezone.now() - timedelta(minutes=5)))
    except NoAnswer as failure:
        return str(failure)
    return ""


CONDITIONS, METRICS, PREFLIGHT_CALLS = [waiting_draws], [draw_lag], [call_the_beacon]
