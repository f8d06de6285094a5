"""This module delivers the outbox's events to the shop as webhooks, each at least once.

One process at a time has the sender's lease. So however slow the shop is, it keeps one worker
process busy and no more.
"""

import asyncio
import atexit
import hashlib
import random
import time
from collections import deque
from datetime import timedelta
from functools import cache

import uvloop
from aiohttp import ClientSession
from django.conf import settings
from django.db.models import F, QuerySet
from django.db.models.functions import Greatest, Now

from inventory.common.outgoing import new_session
from orders import outbox
from orders.models import Event, EventBatch, WebhookSender
from seckill.features.webhooks import attempt
from seckill.features.webhooks.attempt import Delivery

PARALLEL = 16
BATCH = 256
SAVE_EVERY_S = 0.1  # A worker that dies repeats what it had not saved.
BACKOFF_S = (1, 5, 15, 60, 300, 1800, 7200, 18000, 36000, 36000)
GONE = 410
OVERLOADED = (429, 502, 503, 504)
PAUSE_S = 1  # Sending pauses for at least this long when the shop says it is overloaded.
State = Event.State


def due_events() -> QuerySet[Event]:
    return Event.objects.filter(state=State.PENDING, due_at__lte=Now())


def unsent_batches() -> QuerySet[EventBatch]:
    return EventBatch.objects.filter(is_for_webhook=True)


def has_work() -> bool:
    is_due = due_events().exists() or unsent_batches().exists()
    return is_due and not _sender().exclude(pk__in=_free_sender()).exists()


def is_gone() -> bool:
    return _sender().filter(gone=True).exists()


def deliver(*, seconds: float) -> int:
    """Send until nothing is due or the time is up, and return the number of attempts."""
    WebhookSender.objects.bulk_create([WebhookSender(_url_hash())], ignore_conflicts=True)
    lease = timedelta(seconds=seconds + 2 * attempt.DEADLINE_S)
    if not _free_sender().update(leased_until=Now() + lease):
        return 0
    turn = _Turn(time.monotonic() + seconds)
    try:
        return turn.run()
    finally:
        turn.cancel()
        _sender().update(leased_until=Now())


def resend(*, events: QuerySet[Event]) -> int:
    """Queue undelivered events again, and lift any pause: an operator says the shop is ready."""
    _sender().update(gone=False, paused_until=Now())
    undelivered = events.exclude(state=State.DELIVERED)
    return undelivered.update(state=State.PENDING, attempts=0, due_at=Now())


class _Turn:
    """A turn keeps PARALLEL attempts under way. Its event loop runs only between queries."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._loop, self._session = _loop_and_session()
        self._unsent: deque[Event] = deque()
        self._sending: dict[asyncio.Task[Delivery], Event] = {}
        self._told_to_stop = False

    def run(self) -> int:
        attempts = 0
        while True:
            if self._may_send() and len(self._unsent) < PARALLEL:
                outbox.unpack(at_least=BATCH)
                in_hand = [event.pk for event in (*self._unsent, *self._sending.values())]
                due = due_events().exclude(pk__in=in_hand).order_by("due_at", "pk")
                self._unsent += due[:BATCH]
            if not self._sending and not (self._may_send() and self._has_more()):
                return attempts
            ended = self._loop.run_until_complete(self._send_for_a_while())
            _save(ended)
            attempts += len(ended)

    def cancel(self) -> None:
        for task in self._sending:
            task.cancel()

    def _has_more(self) -> bool:
        """Batches from before the URL was set may stand in front of those to be sent."""
        return bool(self._unsent) or unsent_batches().exists()

    def _may_send(self) -> bool:
        return not self._told_to_stop and time.monotonic() < self._deadline

    async def _send_for_a_while(self) -> list[tuple[Event, Delivery]]:
        ended, until = [], time.monotonic() + SAVE_EVERY_S
        while (left_s := until - time.monotonic()) > 0:
            while self._unsent and len(self._sending) < PARALLEL and self._may_send():
                event = self._unsent.popleft()
                sending = attempt.post(self._session, event.webhook_id, event.body)
                self._sending[asyncio.create_task(sending)] = event
            if not self._sending:
                break
            done, _ = await asyncio.wait(
                self._sending, timeout=left_s, return_when=asyncio.FIRST_COMPLETED
            )
            for task in done:
                ended.append((self._sending.pop(task), task.result()))
                self._told_to_stop |= task.result().status in (GONE, *OVERLOADED)
        return ended


def _save(ended: list[tuple[Event, Delivery]]) -> None:
    delivered = Event.objects.filter(pk__any=[event.pk for event, each in ended if not each.error])
    delivered.update(state=State.DELIVERED, attempts=F("attempts") + 1, last_error="")
    for event, outcome in ended:
        if outcome.error:
            _save_failure(event, outcome)


def _save_failure(event: Event, outcome: Delivery) -> None:
    event.attempts += 1
    event.last_error = outcome.error
    if event.attempts > len(BACKOFF_S):
        event.state = State.FAILED
    else:
        delay_s = max(BACKOFF_S[event.attempts - 1] * random.uniform(1, 1.2), outcome.retry_after_s)
        event.due_at = Now() + timedelta(seconds=delay_s)
    event.save(update_fields=["state", "attempts", "due_at", "last_error"])
    if outcome.status == GONE:
        _sender().update(gone=True)
    elif outcome.status in OVERLOADED:
        until = Now() + timedelta(seconds=max(PAUSE_S, outcome.retry_after_s))
        _sender().update(paused_until=Greatest("paused_until", until))


def _url_hash() -> str:
    return hashlib.sha256((settings.SECKILL_WEBHOOK_URL or "").encode()).hexdigest()


def _sender() -> QuerySet[WebhookSender]:
    return WebhookSender.objects.filter(pk=_url_hash())


def _free_sender() -> QuerySet[WebhookSender]:
    return _sender().filter(gone=False, leased_until__lte=Now(), paused_until__lte=Now())


@cache
def _loop_and_session() -> tuple[asyncio.AbstractEventLoop, ClientSession]:
    """Make the loop and the session once, so that their connections outlive a turn."""

    async def make() -> ClientSession:
        return new_session(connections=PARALLEL, decompress=False)

    loop = uvloop.new_event_loop()
    session = loop.run_until_complete(make())
    atexit.register(lambda: loop.run_until_complete(session.close()))
    return loop, session
