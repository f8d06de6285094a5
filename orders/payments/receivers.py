"""This module keeps expiry from overtaking a callback that has reached some web process.

Each process keeps a row that says: every callback that reached me before this time is stored.
Orders expire only up to the earliest of those times. So a process that is slow, frozen or cut off
from PostgreSQL delays expiry, simply by saying nothing.

After an outage, callbacks may be missing that the shop has yet to send again. So for
SECKILL_PAYMENT_RETRY_SECONDS, a process that recovers does not advance its time, and nobody removes
the row of one that died.
"""

import math
import time
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db.models import Min
from django.db.models.functions import Now

from inventory.database import database_now, run_sql
from orders.models import CallbackReceiver
from orders.payments.facts import News
from orders.payments.record import RowOrRefusal, record_payments

REPORT_EVERY_S = 0.5
OUTAGE_S = 3  # A longer silence may have made the shop give up on a request.
MARGIN = timedelta(seconds=1)  # The margin covers a callback that is still inside the web server.

# The report is one statement in no transaction, so a process that freezes locks no row. It removes
# a process that stopped while this one served, and a dead one once the shop has had time to retry.
_REPORT = """
    WITH removed AS (
        DELETE FROM orders_callbackreceiver WHERE id IN (
            SELECT id FROM orders_callbackreceiver
            WHERE id <> %(id)s AND (stopped AND seen_at >= %(serving_since)s
                                    OR %(retries_are_over)s AND seen_at < %(dead_if_before)s)
            FOR UPDATE SKIP LOCKED))
    INSERT INTO orders_callbackreceiver (id, recorded_until, seen_at, stopped)
    VALUES (%(id)s, %(recorded_until)s, %(now)s, false)
    ON CONFLICT (id) DO UPDATE SET recorded_until = %(recorded_until)s, seen_at = %(now)s"""


def expiry_horizon() -> datetime:
    """Return the horizon: only the orders that were due by this time may expire."""
    now = database_now()
    earliest = CallbackReceiver.objects.aggregate(at=Min("recorded_until", default=now))["at"]
    earliest = min(earliest, now)  # The clock may have stepped back since the last reports.
    return earliest - MARGIN


class Receiver:
    """A receiver keeps one web process's row. One thread makes all calls but `note_outage`."""

    def __init__(self) -> None:
        self._id = uuid.uuid4()
        # The clock pairs PostgreSQL's time with the monotonic time that was read just after it.
        self._clock: tuple[datetime, float] | None = None
        self._outage_at = -math.inf
        self._reported_at = datetime.min.replace(tzinfo=UTC)

    def record(self, arrivals: Sequence[tuple[News, float]]) -> list[RowOrRefusal]:
        """Store callbacks, with their `time.monotonic()` of arrival, in one commit.

        The caller must pass all that had arrived at some moment after the previous call ended.
        """
        try:
            return self._record(arrivals)
        except BaseException:
            self.note_outage()
            raise

    def note_outage(self) -> None:
        """Note that a callback may have gone unrecorded, so that expiry waits for its retry."""
        self._outage_at = time.monotonic()

    def stop(self) -> None:
        if not self._awaits_retries():
            CallbackReceiver.objects.filter(pk=self._id).update(stopped=True, seen_at=Now())

    def _record(self, arrivals: Sequence[tuple[News, float]]) -> list[RowOrRefusal]:
        if self._clock is None:
            self._clock = database_now(), time.monotonic()
            self._recorded_until = self._serving_since = self._clock[0]
        then, ours_then = self._clock
        timed = [
            (callback, max(self._recorded_until, then + timedelta(seconds=arrived - ours_then)))
            for callback, arrived in arrivals
        ]
        payments = record_payments(timed)
        now = database_now()
        self._clock = now, time.monotonic()
        if now < then:  # PostgreSQL's clock has stepped back, and all that we remember follows it.
            step = then + timedelta(seconds=self._clock[1] - ours_then) - now
            then, self._reported_at = then - step, now - timedelta(seconds=REPORT_EVERY_S)
            self._recorded_until -= step
            self._serving_since -= step
        if now - then > timedelta(seconds=OUTAGE_S):
            self.note_outage()
        if self._outage_at >= ours_then:
            self._serving_since = now
        if not self._awaits_retries():
            self._recorded_until = then
        if now - self._reported_at >= timedelta(seconds=REPORT_EVERY_S / 2):
            self._report(now)
            self._reported_at = now
        return payments

    def _awaits_retries(self) -> bool:
        return time.monotonic() < self._outage_at + settings.SECKILL_PAYMENT_RETRY_SECONDS

    def _report(self, now: datetime) -> None:
        retried_since = now - timedelta(seconds=settings.SECKILL_PAYMENT_RETRY_SECONDS)
        facts = {
            "id": self._id,
            "recorded_until": self._recorded_until,
            "now": now,
            "serving_since": self._serving_since,
            "retries_are_over": self._serving_since <= retried_since,
            "dead_if_before": retried_since - timedelta(seconds=OUTAGE_S),
        }
        run_sql(_REPORT, facts)
