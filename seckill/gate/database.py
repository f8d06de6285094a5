"""The gate's few queries. They share one thread, and no request waits long for it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.db import Error, close_old_connections, connections

from inventory.common.errors import Code, Problem

T = TypeVar("T")

TIMEOUT_S = 0.8


class Database:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "gate-queries")

    async def run(self, query: Callable[[], T]) -> T:
        def in_thread() -> T:
            close_old_connections()
            return query()

        try:
            return await asyncio.wait_for(
                asyncio.wrap_future(self._thread.submit(in_thread)), TIMEOUT_S
            )
        except (Error, TimeoutError) as error:
            raise Problem(Code.UNAVAILABLE) from error

    def close(self) -> None:
        self._thread.submit(connections.close_all)
        self._thread.shutdown()
