"""Delivers the outbox to the shop, at least once."""

import contextlib
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import cache

import httpx
from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from standardwebhooks import Webhook

from inventory.common.errors import Problem
from inventory.common.idempotency import Scope, idempotent
from orders.models import Event

TIMEOUT_S = 5
PARALLEL = 16
BATCH = 64
BACKOFF_S = (1, 5, 15, 60, 300, 1800, 7200, 18000, 36000, 36000)
KEEP_DELIVERED = timedelta(days=7)
_SENDER_LOCK = (0x5EC, 1)
State = Event.State


class NotAccepted(Exception):
    pass


def due_events(now: datetime) -> QuerySet[Event]:
    return Event.objects.filter(state=State.PENDING, due_at__lte=now)


def deliver_batch(*, now: datetime) -> int:
    """Send one batch and return its size, unless another process is sending."""
    with _only_sender() as alone:
        events = list(due_events(now).order_by("due_at", "pk")[:BATCH]) if alone else []
        with ThreadPoolExecutor(PARALLEL) as pool:
            for event, error in zip(events, pool.map(_attempt, events), strict=True):
                _note(event, error)
        Event.objects.bulk_update(events, ["state", "attempts", "due_at", "last_error"])
    return len(events)


def resend(*, events: QuerySet[Event]) -> int:
    undelivered = events.exclude(state=State.DELIVERED)
    return undelivered.update(state=State.PENDING, attempts=0, due_at=Now())


def forget_delivered(*, now: datetime) -> None:
    Event.objects.filter(state=State.DELIVERED, due_at__lt=now - KEEP_DELIVERED).delete()


@contextlib.contextmanager
def _only_sender() -> Iterator[bool]:
    """However slow the shop is, it keeps one worker process busy and no more."""
    # The lock ends with the transaction. Behind PgBouncer, a session's lock would never end.
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_xact_lock(%s, %s)", _SENDER_LOCK)
        yield cursor.fetchone()[0]


def _attempt(event: Event) -> str:
    try:
        _post(f"msg_{event.message_id.hex}", event.body)
    except (httpx.HTTPError, NotAccepted, Problem) as error:
        return f"{type(error).__name__}: {error}"[:200]
    return ""


def _note(event: Event, error: str) -> None:
    event.attempts += 1
    event.last_error = error
    if not error:
        event.state = State.DELIVERED
    elif event.attempts > len(BACKOFF_S):
        event.state = State.FAILED
    else:
        delay_s = BACKOFF_S[event.attempts - 1] * random.uniform(1, 1.2)
        event.due_at = Now() + timedelta(seconds=delay_s)


# A worker that dies in mid-batch has saved nothing. This spares the shop most of the repeats.
@idempotent(Scope.MESSAGE, key=lambda message_id, body: message_id, lifetime=timedelta(minutes=2))
def _post(message_id: str, body: str) -> None:
    now = timezone.now()
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(settings.SECKILL_WEBHOOK_SECRET).sign(message_id, now, body),
    }
    # Streamed and never read, so that an endless body cannot hold the worker.
    with _client().stream(
        "POST", settings.SECKILL_WEBHOOK_URL, content=body, headers=headers, timeout=TIMEOUT_S
    ) as response:
        if not response.is_success:
            raise NotAccepted(f"HTTP {response.status_code}")


@cache
def _client() -> httpx.Client:
    return httpx.Client()
