"""The gate talks to Redis through this batcher, which works like a database's group commit.

Requests that arrive while a call is under way leave together in the next one, so a whole crowd
shares each round trip and each commit. There is no timer: a lone request waits for one turn of the
event loop.

A *batch* is the requests for one script and one target. A *pipeline* is the batches that share one
round trip.
"""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec
from prometheus_client import Histogram
from redis import RedisError
from redis.exceptions import AskError, NoScriptError, ResponseError, TryAgainError

from inventory.common.errors import Code, Problem
from inventory.redis.connection import Connection
from inventory.redis.scripts import Script
from inventory.redis.topology import topology

MAX_BATCH = 256  # Redis does nothing else while a script runs, so one call must stay short.
MAX_PIPELINE = 2048
MAX_WAITING = 20_000
REDIRECT_PAUSE_S = 0.05
MAX_REDIRECTS = 40  # After this many, a slot that is still moving means 503.

LATENCY_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)
_SECONDS = Histogram("seckill_script_seconds", "Time of one round trip", buckets=LATENCY_BUCKETS_S)
_SIZE = Histogram(
    "seckill_batch_size", "Requests in one Redis round trip", buckets=(1, 4, 16, 64, 256, 1024)
)


@dataclass(slots=True)
class Call:
    """What one batch sends to its script."""

    named: dict[str, Any]  # These arguments travel as JSON, in ARGV[1].
    blobs: tuple[bytes, ...] = ()  # These follow as they are.
    memo: Any = None  # This is not sent. The operation finds it again beside the reply.
    sent_at: float = 0


class Operation:
    """A script that answers many requests for one target in one call."""

    script: Script
    options: dict[str, Any] = {}  # The arguments that every call has.

    def keys(self, target: int, /) -> tuple[str, ...]:
        raise NotImplementedError

    def call(self, target: int, requests: list[Any], /) -> Call:
        """It is asked as the batch leaves, and may raise Problem to refuse the whole batch."""
        return Call({"requests": requests, **self.options})

    def error(self, target: int, reply: Any, /) -> Exception | None:
        """Says what to raise for each request, if this reply answers none of them."""
        raise NotImplementedError

    def answers(self, target: int, reply: Any, call: Call, /) -> list[Any]:
        """Gives one answer for each request. An answer that is an exception is raised."""
        return reply

    def deliver(self, batch: "Batch", reply: Any, /) -> None:
        """Answers the batch's requests. An operation may take its time over this."""
        batch.answer(self.answers(batch.target, reply, batch.call))

    def hand_out(self, batch: "Batch", answers: list[Any], /) -> None:
        """Gives each request its answer, by the future that `submit` returned for it."""
        for future, answer in zip(batch.futures, answers, strict=False):
            if future.done():  # Its client may have hung up.
                continue
            if isinstance(answer, Exception):
                future.set_exception(answer)
            else:
                future.set_result(answer)


@dataclass(slots=True)
class Batch:
    operation: Operation
    target: int
    requests: list[Any] = field(default_factory=list)
    futures: list[asyncio.Future[Any]] = field(default_factory=list)
    call: Call = field(init=False)
    redirects: int = 0
    is_answered: bool = False

    def command(self, *, with_source: bool) -> tuple[Any, ...]:
        script, keys = self.operation.script, self.operation.keys(self.target)
        head = ("EVAL", script.source) if with_source else ("EVALSHA", script.sha)
        return (*head, len(keys), *keys, msgspec.json.encode(self.call.named), *self.call.blobs)

    def answer(self, answers: list[Any]) -> None:
        if not self.is_answered:
            self.is_answered = True
            self.operation.hand_out(self, answers)

    def fail(self, new_error: Callable[[], Any] = lambda: Problem(Code.UNAVAILABLE)) -> None:
        self.answer([new_error() for _ in self.requests])


class Batcher:
    """Keeps a queue for each primary, so that a lost shard stops only its own targets."""

    def __init__(self, wait_for_turn: Callable[[], Awaitable[None]] | None = None) -> None:
        """`wait_for_turn` is awaited before each round trip, and batches fill meanwhile."""
        self._wait_for_turn = wait_for_turn
        self._topology = topology()
        self._queues: dict[str, _Queue] = {}
        self._redirected: list[Batch] = []
        self._follower: asyncio.Task[None] | None = None

    def submit(self, operation: Operation, target: int, request: object) -> asyncio.Future[Any]:
        """The request's answer. Fails with the operation's error, or a Problem if Redis is down."""
        future = asyncio.get_running_loop().create_future()
        self._queue(operation, target).add(operation, target, [request]).futures.append(future)
        return future

    def add_all(self, operation: Operation, target: int, requests: list[Any]) -> None:
        """Adds requests without futures, for an operation that has its own `hand_out`."""
        added = 0
        with contextlib.suppress(Problem):
            queue = self._queue(operation, target)
            fitting = requests[: queue.room]
            queue.add(operation, target, fitting)
            added = len(fitting)
        if added < len(requests):
            Batch(operation, target, requests[added:]).fail()

    def notify(self, operation: Operation, target: int, request: object) -> None:
        """Send a request whose answer, or failure, concerns nobody."""
        with contextlib.suppress(Problem):
            self.submit(operation, target, request).cancel()

    async def find_primaries(self) -> None:
        await asyncio.to_thread(self._topology.refresh)
        for url in self._queues.keys() - self._topology.primaries():
            await self._queues.pop(url).close()

    async def close(self) -> None:
        if self._follower:
            await self._follower
        for queue in self._queues.values():
            await queue.close()

    def _queue(self, operation: Operation, target: int) -> "_Queue":
        try:
            url = self._topology.locate(operation.keys(target)[0])
        except RedisError as error:
            raise Problem(Code.UNAVAILABLE) from error
        queue = self._queues.get(url)
        if queue is None:
            queue = self._queues[url] = _Queue(url, self._redirect, self._wait_for_turn)
        return queue

    def _redirect(self, batch: Batch) -> None:
        """Takes a batch that Redis did not run, because its slot is moving or has moved."""
        batch.redirects += 1
        if batch.redirects > MAX_REDIRECTS:
            batch.fail()
            return
        self._redirected.append(batch)
        if self._follower is None:
            self._follower = asyncio.create_task(self._follow_slots())

    async def _follow_slots(self) -> None:
        await asyncio.sleep(REDIRECT_PAUSE_S)
        with contextlib.suppress(Exception):  # find_primaries meets the same error, and reports it.
            await asyncio.to_thread(self._topology.refresh, REDIRECT_PAUSE_S)
        batches, self._redirected, self._follower = self._redirected, [], None
        for batch in batches:
            try:
                self._queue(batch.operation, batch.target).resubmit(batch)
            except Problem:
                batch.fail()


class _Queue:
    """The batches for one primary, and the one connection that takes them there."""

    def __init__(
        self,
        url: str,
        redirect: Callable[[Batch], None],
        wait_for_turn: Callable[[], Awaitable[None]] | None,
    ) -> None:
        self._wait_for_turn = wait_for_turn
        self._connection = Connection(url)
        self._redirect = redirect
        self._batches: deque[Batch] = deque()
        self._filling: dict[tuple[Operation, int], Batch] = {}
        self._waiting = 0
        self._sender: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()

    @property
    def room(self) -> int:
        return MAX_WAITING - self._waiting

    def add(self, operation: Operation, target: int, requests: list[Any]) -> Batch:
        """Returns the batch that has the last of them."""
        if self._connection.broken or self.room <= 0:
            raise Problem(Code.UNAVAILABLE)
        self._waiting += len(requests)
        batch = self._filling.get((operation, target))
        while True:
            if batch is None or len(batch.requests) == MAX_BATCH:
                batch = self._filling[operation, target] = Batch(operation, target)
                self._append(batch)
            free = MAX_BATCH - len(batch.requests)
            batch.requests += requests[:free]
            if not (requests := requests[free:]):
                return batch

    def resubmit(self, batch: Batch) -> None:
        self._append(batch)
        self._waiting += len(batch.requests)

    async def close(self) -> None:
        if self._sender:
            await self._sender
        await self._connection.close()

    def _append(self, batch: Batch) -> None:
        self._batches.append(batch)
        if self._sender is None:
            self._sender = self._loop.create_task(self._send_all())

    async def _send_all(self) -> None:
        while self._batches:
            if self._wait_for_turn:
                await self._wait_for_turn()
            await self._fill()
            pipeline = self._next_pipeline()
            try:
                await self._send([batch for batch in pipeline if self._prepare(batch)])
            except Exception as error:
                self._connection.report(error)
                for batch in pipeline:
                    batch.fail()
        self._sender = None

    async def _fill(self) -> None:
        """A round trip has a fixed cost, so requests that only wait to be read join it first."""
        before = 0
        while before < self._waiting < MAX_BATCH:
            before = self._waiting
            await asyncio.sleep(0)

    def _next_pipeline(self) -> list[Batch]:
        pipeline, size = [], 0
        while self._batches and size < MAX_PIPELINE:
            batch = self._batches.popleft()
            if self._filling.get((batch.operation, batch.target)) is batch:
                del self._filling[batch.operation, batch.target]
            pipeline.append(batch)
            size += len(batch.requests)
        self._waiting -= size
        return pipeline

    def _prepare(self, batch: Batch) -> bool:
        try:
            batch.call = batch.operation.call(batch.target, batch.requests)
        except Problem:
            batch.fail()
            return False
        return True

    async def _send(self, pipeline: list[Batch], *, with_source: bool = False) -> None:
        if not pipeline:
            return
        commands = [batch.command(with_source=with_source) for batch in pipeline]
        sent_at = time.monotonic()
        replies = await self._connection.exchange(commands)
        _SECONDS.observe(time.monotonic() - sent_at)
        _SIZE.observe(sum(len(batch.requests) for batch in pipeline))
        not_run = []
        for batch, reply in zip(pipeline, replies, strict=True):
            operation = batch.operation
            if isinstance(reply, NoScriptError):
                not_run.append(batch)
            elif isinstance(reply, AskError | TryAgainError):  # MOVED is an AskError too.
                self._redirect(batch)
            elif isinstance(reply, ResponseError):
                self._connection.report(reply)
                batch.fail()
            elif operation.error(batch.target, reply):
                batch.fail(partial(operation.error, batch.target, reply))
            else:
                batch.call.sent_at = sent_at
                operation.deliver(batch, reply)
        await self._send(not_run, with_source=True)
