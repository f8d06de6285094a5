"""A batch lets a crowd share blocking work, such as a query, without blocking the event loop.

The work runs on a thread of its own. Questions that arrive while it runs are given to its next run
together, so the cost of a crowd is one query at a time. There is no timer: a lone question waits
for nothing. Redis has its own form of this idea, in inventory/redis/batcher.py.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Generic, TypeVar

from django.db import Error, close_old_connections, connections

from inventory.common.errors import Code, Problem

Q = TypeVar("Q")
T = TypeVar("T")

MAX_WAITING = 20_000
WAIT_S = 5.0


class Thread:
    """This single thread keeps a connection to PostgreSQL if its work needs one."""

    def __init__(self, name: str) -> None:
        self._executor = ThreadPoolExecutor(1, name)

    def run(self, work: Callable[[], T]) -> asyncio.Future[T]:
        """Run `work` on the thread. The future fails with a Problem if PostgreSQL fails."""

        def in_thread() -> T:
            close_old_connections()
            try:
                return work()
            except Error as error:
                raise Problem(Code.UNAVAILABLE) from error

        return asyncio.wrap_future(self._executor.submit(in_thread))

    def close(self) -> None:
        self._executor.submit(connections.close_all)
        self._executor.shutdown()


class Batches(Generic[Q, T]):
    def __init__(self, thread: Thread, work: Callable[[list[Q]], list[T]]) -> None:
        """`work` returns one answer for each of the questions."""
        self._thread, self._work = thread, work
        self._waiting: list[tuple[Q, asyncio.Future[T]]] = []
        self._is_running = False

    async def ask(self, question: Q, wait_s: float = WAIT_S) -> T:
        """Return the answer, or raise Problem after `wait_s`. A late question is still run."""
        if len(self._waiting) >= MAX_WAITING:
            raise Problem(Code.UNAVAILABLE)
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._waiting.append((question, future))
        if not self._is_running:
            self._is_running = True
            loop.call_soon(self._run_next)  # Whoever asks in this turn of the loop still joins.
        timer = loop.call_later(wait_s, _fail, future, Problem(Code.UNAVAILABLE))
        try:
            return await future
        finally:
            timer.cancel()

    def _run_next(self) -> None:
        batch, self._waiting = self._waiting, []
        self._is_running = bool(batch)
        if batch:
            running = self._thread.run(partial(self._work, [question for question, _ in batch]))
            running.add_done_callback(partial(self._answer, [future for _, future in batch]))

    def _answer(self, futures: list[asyncio.Future[T]], done: asyncio.Future[list[T]]) -> None:
        self._run_next()
        if error := done.exception():
            for future in futures:
                _fail(future, Problem(error.code) if isinstance(error, Problem) else error)
        else:
            for future, answer in zip(futures, done.result(), strict=True):
                if not future.done():
                    future.set_result(answer)


def _fail(future: asyncio.Future[T], error: BaseException) -> None:
    if not future.done():
        future.set_exception(error)
