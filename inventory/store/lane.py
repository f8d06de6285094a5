"""Group commit: the gate's one connection to one Redis primary.

Requests that arrive while a call is in flight leave together in the next one, so a whole crowd
shares each round trip and each fsync. There is no timer: a lone request waits for nothing.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from django.conf import settings
from redis import RedisError
from redis.exceptions import AskError, NoScriptError, ResponseError, TryAgainError

from inventory import metrics
from inventory.problems import Code, Problem
from inventory.store.link import Link
from inventory.store.scripts import MISSING, SaleMissing, SaleScript, script_keys

MAX_BATCH = 256  # reserve.lua unpacks 16 values a winner, and Lua stops near 8,000.
MAX_FLIGHT = 2048
MAX_WAITING = 20_000
REPLICA_WAIT_MS = 400


class Operation:
    """A script that answers many requests for one sale in one call."""

    script: SaleScript
    replicated = False  # Whether its answers wait for SECKILL_REDIS_MIN_REPLICAS.

    def arguments(self, sale_id: int, requests: list[Any]) -> dict[str, object]:
        """The script's `args`. Called as the batch leaves; may raise Problem to refuse it."""
        return {"requests": requests}

    def answers(self, sale_id: int, reply: Any, sent_at: float) -> list[Any]:
        """One answer for each request."""
        return reply


@dataclass(slots=True)
class Batch:
    operation: Operation
    sale_id: int
    requests: list[Any] = field(default_factory=list)
    futures: list[asyncio.Future[Any]] = field(default_factory=list)
    payload: bytes = b""
    redirects: int = 0

    def command(self, *, with_source: bool = False) -> tuple[Any, ...]:
        script = self.operation.script
        head = ("EVAL", script.source) if with_source else ("EVALSHA", script.sha)
        return (*head, 2, *script_keys(self.sale_id), self.payload)

    def answer(self, answers: list[Any]) -> None:
        for future, answer in zip(self.futures, answers, strict=False):
            if not future.done():  # Its client may have hung up.
                future.set_result(answer)

    def fail(self, *, missing: bool = False) -> None:
        for future in self.futures:
            if not future.done():
                error = SaleMissing(self.sale_id) if missing else Problem(Code.UNAVAILABLE)
                future.set_exception(error)


class Lane:
    def __init__(self, url: str, redirect: Callable[[Batch], None]) -> None:
        """`redirect` takes a batch that Redis did not run, because its slot is moving or moved."""
        self.link = Link(url)
        self._redirect = redirect
        self._queue: deque[Batch] = deque()
        self._filling: dict[tuple[Operation, int], Batch] = {}
        self._waiting = 0
        self._sender: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()

    def submit(self, operation: Operation, sale_id: int, request: object) -> asyncio.Future[Any]:
        if self.link.broken or self._waiting >= MAX_WAITING:
            raise Problem(Code.UNAVAILABLE)
        batch = self._filling.get((operation, sale_id))
        if batch is None or len(batch.requests) == MAX_BATCH:
            batch = self._filling[operation, sale_id] = Batch(operation, sale_id)
            self._queue.append(batch)
        future = self._loop.create_future()
        batch.requests.append(request)
        batch.futures.append(future)
        self._waiting += 1
        self._wake()
        return future

    def resubmit(self, batch: Batch) -> None:
        self._queue.append(batch)
        self._waiting += len(batch.requests)
        self._wake()

    async def close(self) -> None:
        if self._sender:
            await self._sender
        await self.link.close()

    def _wake(self) -> None:
        if self._sender is None:
            self._sender = self._loop.create_task(self._send_all())

    async def _send_all(self) -> None:
        while self._queue:
            flight = self._next_flight()
            try:
                await self._send([batch for batch in flight if self._encode(batch)])
            except Exception as error:
                self.link.report(error)
                for batch in flight:
                    batch.fail()
        self._sender = None

    def _next_flight(self) -> list[Batch]:
        flight, size = [], 0
        while self._queue and size < MAX_FLIGHT:
            batch = self._queue.popleft()
            if self._filling.get((batch.operation, batch.sale_id)) is batch:
                del self._filling[batch.operation, batch.sale_id]
            flight.append(batch)
            size += len(batch.requests)
        self._waiting -= size
        return flight

    def _encode(self, batch: Batch) -> bool:
        try:
            arguments = batch.operation.arguments(batch.sale_id, batch.requests)
        except Problem:
            batch.fail()
            return False
        batch.payload = msgspec.json.encode(arguments)
        return True

    async def _send(self, flight: list[Batch], *, with_source: bool = False) -> None:
        if not flight:
            return
        commands = [batch.command(with_source=with_source) for batch in flight]
        replicas = settings.SECKILL_REDIS_MIN_REPLICAS
        waits = replicas and any(batch.operation.replicated for batch in flight)
        if waits:
            commands.append(("WAIT", replicas, REPLICA_WAIT_MS))
        sent_at = time.monotonic()
        replies = await self.link.exchange(commands)
        metrics.SCRIPT_SECONDS.observe(time.monotonic() - sent_at)
        metrics.BATCH_SIZE.observe(sum(len(batch.requests) for batch in flight))
        unreplicated = waits and (isinstance(replies[-1], RedisError) or replies[-1] < replicas)
        not_run = []
        for batch, reply in zip(flight, replies, strict=False):
            if isinstance(reply, NoScriptError):
                not_run.append(batch)
            elif isinstance(reply, AskError | TryAgainError):  # MOVED is an AskError too.
                self._redirect(batch)
            elif isinstance(reply, ResponseError):
                self.link.report(reply)
                batch.fail()
            elif reply == MISSING:
                batch.fail(missing=True)
            elif unreplicated and batch.operation.replicated:
                batch.fail()
            else:
                batch.answer(batch.operation.answers(batch.sale_id, reply, sent_at))
        await self._send(not_run, with_source=True)
