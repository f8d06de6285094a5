"""Explains a sale that Redis lacks, at a cost to PostgreSQL that does not grow with the crowd."""

import asyncio
import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from django.db import Error, close_old_connections, connections
from django.db.models import Q

from inventory.common.errors import Code, Problem
from inventory.live.public_sale import PublicSale
from inventory.models import Sale

T = TypeVar("T")

MIN_INTERVAL_S = 0.1
MAX_AGE_S = 1.0
TIMEOUT_S = 0.8
NEW_IDS = 100  # How far past the newest known sale an ID may belong to one created since.


class _Listing(NamedTuple):
    read_at: float
    archived: dict[int, bool]
    newest: int

    def is_sure_of(self, sale_id: int, asked_at: float) -> bool:
        if self.read_at >= asked_at or self.archived.get(sale_id):
            return True
        may_have_changed = sale_id in self.archived or 0 < sale_id - self.newest <= NEW_IDS
        return not may_have_changed and asked_at - self.read_at < MAX_AGE_S


class MissingSales:
    def __init__(self, trigger: Callable[[int], None]) -> None:
        self._trigger = trigger
        self._thread = ThreadPoolExecutor(1, "missing-sales")
        self._listing = _Listing(-MAX_AGE_S, {}, 0)
        self._refresh: asyncio.Task[bool] | None = None
        self._next_read = 0.0
        self._public_sale = functools.lru_cache(1024)(
            lambda pk: PublicSale.of(Sale.objects.get(pk=pk))
        )

    async def explain(self, sale_id: int) -> Problem:
        asked_at = time.monotonic()
        while not self._listing.is_sure_of(sale_id, asked_at):
            if self._refresh is None or self._refresh.done():
                self._refresh = asyncio.create_task(self._read())
            if not await asyncio.shield(self._refresh):
                return Problem(Code.UNAVAILABLE)
        archived = self._listing.archived.get(sale_id)
        if archived is None:
            return Problem(Code.NOT_FOUND, "There is no such sale.")
        if archived:
            return Problem(Code.ENDED, "The sale is archived. Its orders are under /orders.")
        self._trigger(sale_id)  # The worker finds it missing, and loads it.
        return Problem(Code.UNAVAILABLE)

    async def archived_sale(self, sale_id: int) -> PublicSale:
        try:
            return await self._query(lambda: self._public_sale(sale_id))
        except Sale.DoesNotExist as error:
            raise Problem(Code.NOT_FOUND) from error

    def close(self) -> None:
        self._thread.submit(connections.close_all)
        self._thread.shutdown()

    async def _read(self) -> bool:
        await asyncio.sleep(self._next_read - time.monotonic())
        read_at = time.monotonic()
        self._next_read = read_at + MIN_INTERVAL_S
        sales = Sale.objects.annotate(gone=Q(archived_at__isnull=False)).values_list("pk", "gone")
        try:
            archived = await self._query(lambda: dict(sales))
        except Problem:
            return False
        self._listing = _Listing(read_at, archived, max(archived, default=0))
        return True

    async def _query(self, query: Callable[[], T]) -> T:
        def run() -> T:
            close_old_connections()
            return query()

        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._thread.submit(run)), TIMEOUT_S)
        except (Error, TimeoutError) as error:
            raise Problem(Code.UNAVAILABLE) from error
