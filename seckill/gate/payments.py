"""The routes that report payments. They have two threads, which no other traffic can take.

One records all the callbacks that have arrived, in one commit. The other applies them, so a busy
sale delays only answers, and never the record.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from django.conf import settings
from django.db import connection

from inventory.common.errors import Code, Problem
from inventory.common.supervision import report_failure
from orders.models import Notice, Payment
from orders.payments.apply import apply_payments
from orders.payments.notices import apply_notice
from orders.payments.receivers import REPORT_EVERY_S, Receiver
from orders.payments.record import Callback, Outcome, Refused, Report
from seckill.gate.http import NO_STORE, Answer, Request, problem_answer
from seckill.gate.large_bodies import LargeBodies
from seckill.providers import Provider
from seckill.providers.base import Reply

T = TypeVar("T")
Recorded = Payment | Notice

MAX_WAITING = 20_000
RECORD_WAIT_S = 8  # Then 503.


class PaymentRoutes:
    def __init__(self) -> None:
        self._receiver = Receiver()
        self._bodies = LargeBodies(on_crowding_out=self.hold_expiry)
        self._recorder = ThreadPoolExecutor(1, "record-payments")
        self._applier = ThreadPoolExecutor(1, "apply-payments")
        self._arrived: list[tuple[Report, float, asyncio.Future[Outcome]]] = []
        self._recorded: list[tuple[Recorded, asyncio.Future[Recorded]]] = []
        self._has_arrived, self._has_recorded = asyncio.Event(), asyncio.Event()
        self._last_error = ""

    async def notify(self, provider: Provider, request: Request) -> Answer:
        if not all(getattr(settings, name) for name in provider.settings):
            raise Problem(Code.NOT_FOUND, f"This route needs {' and '.join(provider.settings)}.")
        headers = {
            name.decode(): value.decode("latin-1") for name, value in request.headers.items()
        }
        try:
            async with self._bodies.read(request) as body:
                provider.verify(headers, body)
                recorded = await self._take(provider, headers, body)
        except Problem as problem:
            reply = provider.failure(problem)
            return (
                _answer(problem.code.status, reply, problem.code)
                if reply
                else problem_answer(problem)
            )
        return _answer(200, provider.success(recorded), recorded.state if recorded else "ignored")

    async def _take(self, provider: Provider, headers: Any, body: bytes) -> Recorded | None:
        """What was signed is kept, even if it is refused."""
        recorded = None
        try:
            for callback in _read(provider, headers, body):
                recorded = await self._record(callback)
                if isinstance(recorded, Notice) or (recorded and recorded.state == "waiting"):
                    recorded = await self._apply(recorded, provider.answers_within_s)
        except Exception as error:
            if isinstance(error, Problem) and error.code is not Code.UNAVAILABLE:
                await self._record(Refused(provider.name, str(error), body))
            else:
                self.hold_expiry()  # The fault is Seckill's, so the sender gets time to repeat it.
            raise
        return recorded

    def hold_expiry(self) -> None:
        """Says that a payment may have been turned away for a reason of Seckill's own."""
        self._receiver.note_outage()

    async def close(self) -> None:
        await self._in_thread(self._recorder, self._receiver.stop)
        for thread in (self._recorder, self._applier):
            await self._in_thread(thread, lambda: connection.close())
            thread.shutdown()

    async def _record(self, report: Report) -> Recorded | None:
        if len(self._arrived) >= MAX_WAITING:
            raise Problem(Code.UNAVAILABLE)
        recorded = asyncio.get_running_loop().create_future()
        self._arrived.append((report, time.monotonic(), recorded))
        self._has_arrived.set()
        outcome = await _within(RECORD_WAIT_S, recorded, otherwise=Code.UNAVAILABLE)
        if outcome is Code.UNAVAILABLE:
            raise Problem(outcome)
        if isinstance(outcome, Problem):
            raise outcome
        return outcome

    async def _apply(self, recorded: Recorded, wait_s: float) -> Recorded:
        """If that takes longer, it is still `waiting`, and beat applies it."""
        if len(self._recorded) >= MAX_WAITING:
            return recorded
        applied = asyncio.get_running_loop().create_future()
        self._recorded.append((recorded, applied))
        self._has_recorded.set()
        return await _within(wait_s, applied, otherwise=recorded)

    async def record_arrived(self) -> None:
        """Records one batch, and waits for the next. An empty one tells expiry that all is well."""
        self._has_arrived.clear()
        batch, self._arrived = self._arrived, []
        arrivals = [(callback, arrived_at) for callback, arrived_at, _ in batch]
        outcomes = await self._in_thread(self._recorder, self._receiver.record, arrivals)
        for index, (_, _, future) in enumerate(batch):
            if not future.done():
                future.set_result(outcomes[index] if outcomes else Problem(Code.UNAVAILABLE))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(REPORT_EVERY_S):
                await self._has_arrived.wait()

    async def apply_recorded(self) -> None:
        await self._has_recorded.wait()
        self._has_recorded.clear()
        batch, self._recorded = self._recorded, []
        rows = [row for row, _ in batch]
        latest = await self._in_thread(self._applier, _apply_and_read, rows) or rows
        for row, (_, future) in zip(latest, batch, strict=True):
            if not future.done():
                future.set_result(row)

    async def _in_thread(
        self, thread: ThreadPoolExecutor, work: Callable[..., T], *arguments: Any
    ) -> T | None:
        """None if it failed. The same failure is logged once, not twice a second."""

        def run() -> T | None:
            try:
                result = work(*arguments)
            except Exception as error:
                if str(error) != self._last_error:
                    report_failure("storing payments", error)
                self._last_error = str(error)
                connection.close()
                return None
            self._last_error = ""
            return result

        return await asyncio.wrap_future(thread.submit(run))


async def _within(seconds: float, future: asyncio.Future[Any], *, otherwise: object) -> Any:
    """Unlike `asyncio.wait_for`, it needs no task."""

    def give_up() -> None:
        if not future.done():
            future.set_result(otherwise)

    timer = future.get_loop().call_later(seconds, give_up)
    try:
        return await future
    finally:
        timer.cancel()


def _read(provider: Provider, headers: Any, body: bytes) -> list[Callback]:
    try:
        return provider.read(headers, body)
    except (ValueError, RecursionError) as error:
        raise Problem(Code.INVALID_REQUEST, f"The notification cannot be read: {error}") from error


def _answer(status: int, reply: Reply, outcome: str) -> Answer:
    headers = b"content-type: %b\r\n%b" % (reply.content_type, NO_STORE)
    return Answer(status, headers, reply.body, str(outcome))


def _apply_and_read(rows: list[Recorded]) -> list[Recorded]:
    """Each row as it then is. For a notice about a payment, that payment."""
    connection.close_if_unusable_or_obsolete()  # It may have been idle for long.
    pks = {row.pk for row in rows if isinstance(row, Payment)}
    done = apply_payments(payments=Payment.objects.filter(pk__any=pks))
    done |= Payment.objects.in_bulk(pks - done.keys())  # Another process may have applied them.
    return [
        done.get(row.pk, row) if isinstance(row, Payment) else apply_notice(row) for row in rows
    ]
