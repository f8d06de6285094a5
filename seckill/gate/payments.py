"""The shop's payment callback. It has two threads of its own, which no other traffic can take.

One records all the callbacks that have arrived, in one commit. The other applies them, so a busy
sale delays only answers, and never the record.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from django.conf import settings
from django.db import Error, connection
from rest_framework.exceptions import ValidationError
from standardwebhooks import Webhook, WebhookVerificationError

from inventory.common.errors import Code, Problem
from orders.models import Payment
from orders.payments.apply import apply_payments
from orders.payments.receivers import REPORT_EVERY_S, Receiver
from orders.payments.record import Callback
from orders.serializers import PaymentSerializer
from seckill.api.errors import as_problem
from seckill.api.payments import CallbackSerializer
from seckill.gate.http import Answer, Request, json_answer

logger = logging.getLogger(__name__)

T = TypeVar("T")

MAX_WAITING = 20_000
RECORD_WAIT_S = 8  # Then 503.
APPLY_WAIT_S = 5  # Then `waiting`, and beat applies it.


class PaymentRoutes:
    def __init__(self) -> None:
        self._receiver = Receiver()
        self._signer = Webhook(settings.SECKILL_PAYMENT_SECRET)
        self._reader, self._writer = CallbackSerializer(), PaymentSerializer()
        self._recorder = ThreadPoolExecutor(1, "record-payments")
        self._applier = ThreadPoolExecutor(1, "apply-payments")
        self._arrived: list[tuple[Callback, float, asyncio.Future[Payment | Problem]]] = []
        self._recorded: list[tuple[Payment, asyncio.Future[Payment]]] = []
        self._has_arrived, self._has_recorded = asyncio.Event(), asyncio.Event()
        self._last_error = ""

    async def callback(self, request: Request) -> Answer:
        body = await request.body()
        payment = await self._record(self._read(request, body))
        if payment.state == Payment.State.WAITING:
            payment = await self._apply(payment)
        return json_answer(200, self._writer.to_representation(payment), str(payment.state))

    async def run(self) -> None:
        await asyncio.gather(self._keep_recording(), self._keep_applying())

    async def close(self) -> None:
        await self._in_thread(self._recorder, self._receiver.stop)
        for thread in (self._recorder, self._applier):
            await self._in_thread(thread, lambda: connection.close())
            thread.shutdown()

    def _read(self, request: Request, body: bytes) -> Callback:
        headers = {
            name.decode(): value.decode("latin-1") for name, value in request.headers.items()
        }
        try:
            self._signer.verify(body, headers, json_parse=False)
        except (WebhookVerificationError, ValueError) as error:
            raise Problem(Code.UNAUTHENTICATED, f"{error}.") from error
        try:
            valid = self._reader.run_validation(request.parse(body))
        except ValidationError as error:
            raise as_problem(error) or error from error
        return Callback(**valid["data"], succeeded=valid["type"] == "payment.succeeded")

    async def _record(self, callback: Callback) -> Payment:
        outcome: Payment | Problem = Problem(Code.UNAVAILABLE)
        if len(self._arrived) < MAX_WAITING:
            recorded = asyncio.get_running_loop().create_future()
            self._arrived.append((callback, time.monotonic(), recorded))
            self._has_arrived.set()
            with contextlib.suppress(TimeoutError):
                outcome = await asyncio.wait_for(recorded, RECORD_WAIT_S)
        else:
            self._receiver.note_outage()
        if isinstance(outcome, Problem):
            raise outcome
        return outcome

    async def _apply(self, payment: Payment) -> Payment:
        if len(self._recorded) < MAX_WAITING:
            applied = asyncio.get_running_loop().create_future()
            self._recorded.append((payment, applied))
            self._has_recorded.set()
            with contextlib.suppress(TimeoutError):
                return await asyncio.wait_for(applied, APPLY_WAIT_S)
        return payment

    async def _keep_recording(self) -> None:
        while True:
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

    async def _keep_applying(self) -> None:
        while await self._has_recorded.wait():
            self._has_recorded.clear()
            batch, self._recorded = self._recorded, []
            pks = [payment.pk for payment, _ in batch]
            latest = await self._in_thread(self._applier, _apply_and_read, pks) or {}
            for payment, future in batch:
                if not future.done():
                    future.set_result(latest.get(payment.pk, payment))

    async def _in_thread(
        self, thread: ThreadPoolExecutor, work: Callable[..., T], *arguments: Any
    ) -> T | None:
        """None if it failed. The same failure is logged once, not twice a second."""

        def run() -> T | None:
            try:
                result = work(*arguments)
            except Exception as error:
                if str(error) != self._last_error:
                    unexpected = None if isinstance(error, Error) else error
                    logger.error("Payments cannot be stored: %s", error, exc_info=unexpected)
                self._last_error = str(error)
                connection.close()
                return None
            self._last_error = ""
            return result

        return await asyncio.wrap_future(thread.submit(run))


def _apply_and_read(pks: list[int]) -> dict[int, Payment]:
    connection.close_if_unusable_or_obsolete()  # It may have been idle for long.
    done = apply_payments(payments=Payment.objects.filter(pk__in=pks))
    return done | Payment.objects.in_bulk(set(pks) - done.keys())  # Another may have applied them.
