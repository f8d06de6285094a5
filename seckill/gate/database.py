"""A thread for the gate's own queries. No request waits long for it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Generic, TypeVar

from django.db import Error, close_old_connections, connections

from inventory.common.errors import Code, Problem

Q = TypeVar("Q")
T = TypeVar("T")

TIMEOUT_S = 0.8
MAX_BATCH = 2000
MAX_WAITING = 20_000


class Database:
    def __init__(self, name: str, timeout_s: float | None = None) -> None:
        self._thread = ThreadPoolExecutor(1, name)
        self._timeout_s = timeout_s

    async def run(self, query: Callable[[], T]) -> T:
        def in_thread() -> T:
            close_old_connections()
            return query()

        running = asyncio.wrap_future(self._thread.submit(in_thread))
        await asyncio.wait([running], timeout=self._timeout_s or TIMEOUT_S)
        if running.cancel() or isinstance(running.exception(), Error):
            raise Problem(Code.UNAVAILABLE)
        return running.result()

    def batched(self, query: Callable[[list[Q]], list[T]]) -> Callable[[Q], asyncio.Future[T]]:
        """Questions that come while `query` runs are given to its next run together."""
        return _Batches(self, query).ask

    def close(self) -> None:
        self._thread.submit(connections.close_all)
        self._thread.shutdown()


class _Batches(Generic[Q, T]):
    def __init__(self, database: Database, query: Callable[[list[Q]], list[T]]) -> None:
        self._database, self._query = database, query
        self._waiting: list[tuple[Q, asyncio.Future[T]]] = []
        self._runner: asyncio.Task[None] | None = None

    def ask(self, question: Q) -> asyncio.Future[T]:
        if len(self._waiting) >= MAX_WAITING:
            raise Problem(Code.UNAVAILABLE)
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((question, future))
        if self._runner is None:
            self._runner = asyncio.create_task(self._run_all())
        return future

    async def _run_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
            questions = [question for question, _ in batch]
            try:
                answers = await self._database.run(partial(self._query, questions))
            except Exception as error:
                batch, self._waiting = batch + self._waiting, []  # They would only wait as long.
                for _, future in batch:
                    if not future.done():
                        future.set_exception(
                            Problem(error.code) if isinstance(error, Problem) else error
                        )
            else:
                for (_, future), answer in zip(batch, answers, strict=True):
                    if not future.done():  # Its client may have hung up.
                        future.set_result(answer)
        self._runner = None
