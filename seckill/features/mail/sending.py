"""This module sends the mail that is due, the most urgent first, over one connection.

No transaction is open while the server is awaited. A mail is taken only for a while, so after a
crash it is sent again. The server's answer to a mail may quote the address, so only its codes are
kept or logged.
"""

import contextlib
import logging
import re
import smtplib
import time
from datetime import datetime, timedelta

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend
from django.db import transaction

from inventory.database import database_now
from inventory.models import ERASED
from orders.models import Entry, Mail, Order, Status
from seckill.features.mail.texts import compose

logger = logging.getLogger(__name__)

TIMEOUT_S = 15  # The server has this long for each answer.
TURN_S, MAILS_IN_A_TURN = 5, 100  # Beat stops only between turns, and servers limit a connection.
TAKEN_FOR = timedelta(minutes=2)
FIRST_RETRY, LONGEST_RETRY, MAX_REFUSALS = timedelta(seconds=15), timedelta(hours=1), 32
EARLIEST_REMINDER = timedelta(days=1)  # It comes no longer than this before the deadline.
BETWEEN_MAILS = timedelta(minutes=2)
_NO_SUCH_MAILBOX = re.compile(r"SMTP 5\d\d 5\.1\.(1|2|3|6|10)")  # These codes are RFC 3463's.


class ServerFailure(Exception):
    """The server can take no mail now. The text names no buyer."""


def mail_server() -> EmailBackend:
    return EmailBackend(**settings.EMAIL_URL, timeout=TIMEOUT_S)


def connect(server: EmailBackend) -> None:
    try:
        server.open()
    except (OSError, UnicodeError) as error:
        raise ServerFailure(f"{type(error).__name__}: {error}"[:200]) from None


def disconnect(server: EmailBackend) -> None:
    with contextlib.suppress(OSError):
        server.close()


def send_due_mail() -> None:
    server, ends_at = mail_server(), time.monotonic() + TURN_S
    try:
        for _ in range(MAILS_IN_A_TURN):
            now = database_now()
            if time.monotonic() > ends_at or not (mail := _take(now)):
                return
            _deal_with(mail, server, now)
    finally:
        disconnect(server)


@transaction.atomic
def _take(now: datetime) -> Mail | None:
    due = (
        Mail.objects.filter(due_at__lte=now).exclude(taken_until__gt=now).order_by("kind", "due_at")
    )
    if mail := due.select_for_update(skip_locked=True).first():
        Mail.objects.filter(pk=mail.pk).update(taken_until=now + TAKEN_FOR)
    return mail


def _put_back(mail: Mail, **changes: object) -> None:
    Mail.objects.filter(pk=mail.pk).update(taken_until=None, **changes)


def _deal_with(mail: Mail, server: EmailBackend, now: datetime) -> None:
    reachable = Entry.objects.exclude(email="").exclude(buyer__startswith=ERASED)
    entry = reachable.select_related("sale__goods").filter(pk=mail.entry_id).first()
    order = Order.objects.filter(pk=entry.order_id).first() if entry and entry.order_id else None
    unpaid = order if order and order.status == Status.PENDING and now < order.pay_by else None
    if mail.kind == Mail.Kind.REMINDER and unpaid:
        if now < _reminder_time(unpaid):  # The deadline has been extended.
            return _remind_at(mail, _reminder_time(unpaid))
        if unpaid.payment_processing:
            return _remind_at(mail, now + BETWEEN_MAILS)
    message = compose(mail.kind, entry, order, now) if entry else None
    if message and not _send(mail, message, server):
        return None
    if mail.kind == Mail.Kind.WIN and unpaid:
        # A reminder that would come too soon waits at the deadline, in case that is extended.
        is_too_soon = _reminder_time(unpaid) < now + BETWEEN_MAILS
        return _remind_at(mail, unpaid.pay_by if is_too_soon else _reminder_time(unpaid))
    mail.delete()
    return None


def _reminder_time(order: Order) -> datetime:
    return order.pay_by - min((order.pay_by - order.created_at) / 4, EARLIEST_REMINDER)


def _remind_at(mail: Mail, due_at: datetime) -> None:
    _put_back(mail, kind=Mail.Kind.REMINDER, due_at=due_at, refusals=0, error="")


def _send(mail: Mail, message: EmailMessage, server: EmailBackend) -> bool:
    """Return whether the server took the mail. If it did not, note when to try again."""
    try:
        _hand_over(message, server)
    except ServerFailure as failure:  # This mail is not at fault, so it keeps its turn.
        _put_back(mail, error=str(failure))
        raise
    except (OSError, ValueError) as error:  # Django raises the second for an address.
        disconnect(server)
        _note_refusal(mail, _codes_of(error))
        return False
    return True


def _hand_over(message: EmailMessage, server: EmailBackend) -> None:
    connect(server)
    try:
        server.send_messages([message])
    except smtplib.SMTPSenderRefused as error:
        raise ServerFailure(f"{_codes_of(error)} for SECKILL_MAIL_FROM") from None


def _note_refusal(mail: Mail, error: str) -> None:
    """Even a final refusal may be of all mail, as from a relay that is set up wrongly."""
    if _NO_SUCH_MAILBOX.fullmatch(error) or mail.refusals + 1 >= MAX_REFUSALS:
        logger.warning("The mail for entry %d was given up: %s", mail.entry_id, error)
        mail.delete()
    else:
        due_at = database_now() + min(FIRST_RETRY * 2**mail.refusals, LONGEST_RETRY)
        _put_back(mail, due_at=due_at, refusals=mail.refusals + 1, error=error)


def _codes_of(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        error = smtplib.SMTPResponseException(*next(iter(error.recipients.values())))
    if not isinstance(error, smtplib.SMTPResponseException):
        return type(error).__name__
    answer = error.smtp_error
    status = re.match(
        r"\d\.\d+\.\d+\b", answer if isinstance(answer, str) else answer.decode("latin-1")
    )
    return f"SMTP {error.smtp_code} {status[0] if status else ''}".strip()[:200]
