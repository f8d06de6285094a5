"""These checks say whether mail goes out, and whether the server lets Seckill in."""

import asyncio
from datetime import timedelta

from django.conf import settings
from django.db.models import Count, Max, Min, Q
from django.utils.translation import gettext as _
from prometheus_client.core import GaugeMetricFamily

from inventory.common.client import Client
from inventory.database import database_now
from orders.models import Mail
from seckill.features.mail.sending import ServerFailure, connect, disconnect, mail_server
from seckill.monitoring.conditions import Readings
from seckill.preflight.services import Calls

BRIEF_WAIT = timedelta(minutes=2)


def unsent_mail() -> Readings:
    now, is_refused = database_now(), Q(refusals__gt=0)
    found = (Mail.objects.all() if settings.EMAIL_URL else Mail.objects.none()).aggregate(
        oldest=Min("due_at"),
        failure=Max("error", filter=Q(due_at__lte=now)),
        refused=Count("pk", filter=is_refused),
        refusal=Max("error", filter=is_refused),
    )
    lag, refused = max(now - (found["oldest"] or now), timedelta()), found["refused"]
    yield GaugeMetricFamily("seckill_mail_lag_seconds", "Of the oldest due", lag.total_seconds())
    yield GaugeMetricFamily("seckill_mail_refused", "Mails that await another try", refused)
    if lag > BRIEF_WAIT:
        text = _("Mail to buyers has been waiting for %(minutes)d minutes. %(error)s")
        yield text % {"minutes": lag // timedelta(minutes=1), "error": found["failure"]}
    if refused:
        text = _(
            "Mails that the server did not take, and that are tried again: %(count)d. %(error)s"
        )
        yield text % {"count": refused, "error": found["refusal"]}


def call_the_mail_server(client: Client) -> Calls:
    if settings.EMAIL_URL:
        yield "mail", "EMAIL_URL", asyncio.to_thread(_log_in)


def _log_in() -> str:
    server = mail_server()
    try:
        connect(server)
    except ServerFailure as failure:
        return str(failure)
    finally:
        disconnect(server)
    return ""


CONDITIONS, PREFLIGHT_CALLS = [unsent_mail], [call_the_mail_server]
