"""Beat sends the mail itself. Each job has its own thread, so a slow server holds up no other."""

import logging
import time
from datetime import datetime, timedelta

from django.conf import settings

from orders.models import Mail
from seckill.features.mail.results import queue_results
from seckill.features.mail.sending import ServerFailure, send_due_mail

logger = logging.getLogger(__name__)

REST_S = 10  # A server that fails is left alone for this long, since it may count failed logins.
KEPT_FOR = timedelta(days=7)
_rests_until = 0.0


def send_mail() -> None:
    global _rests_until
    if not settings.EMAIL_URL or time.monotonic() < _rests_until:
        return
    try:
        send_due_mail()
    except ServerFailure as failure:
        logger.error("The mail server failed: %s", failure)
        _rests_until = time.monotonic() + REST_S


def queue_mail() -> None:
    if settings.EMAIL_URL:
        queue_results()


def forget_old_mail(*, now: datetime) -> None:
    """Mail is left over for this long if EMAIL_URL was removed while it waited."""
    if count := Mail.objects.filter(due_at__lt=now - KEPT_FOR).delete()[0]:
        logger.warning("%d mails were given up, since no server took them in a week.", count)


JOBS, CHORES = [(send_mail, 0.25), (queue_mail, 1)], [forget_old_mail]
