"""Explains a sale that Redis lacks, at a cost to PostgreSQL that does not grow with the crowd."""

import asyncio
import functools
import time
from collections.abc import Callable
from typing import NamedTuple

from django.db.models import Q

from inventory.common.errors import Code, Problem
from inventory.live.public_sale import PublicSale
from inventory.models import Sale
from seckill.gate.database import Database

MIN_INTERVAL_S = 0.1
MAX_AGE_S = 1.0
# How far past the newest known sale an ID may belong to one created since. An import takes
# thousands of IDs at once, and so do its dry run and sales that were deleted.
NEW_IDS = 100_000


class _Listing(NamedTuple):
    read_at: float
    archived: dict[int, bool]
    drafts: set[int]
    newest: int

    def is_sure_of(self, sale_id: int, asked_at: float) -> bool:
        if self.read_at >= asked_at or self.archived.get(sale_id):
            return True
        is_new = 0 < sale_id - self.newest <= NEW_IDS
        may_have_changed = is_new or sale_id in self.archived or sale_id in self.drafts
        return not may_have_changed and asked_at - self.read_at < MAX_AGE_S


class MissingSales:
    def __init__(self, database: Database, trigger: Callable[[int], None]) -> None:
        self._trigger = trigger
        self._database = database
        self._listing = _Listing(-MAX_AGE_S, {}, set(), 0)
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
            return await self._database.run(lambda: self._public_sale(sale_id))
        except Sale.DoesNotExist as error:
            raise Problem(Code.NOT_FOUND) from error

    async def _read(self) -> bool:
        await asyncio.sleep(self._next_read - time.monotonic())
        read_at = time.monotonic()
        self._next_read = read_at + MIN_INTERVAL_S
        sales = Sale.objects.annotate(gone=Q(archived_at__isnull=False)).values_list(
            "pk", "gone", "draft"
        )
        try:
            rows = await self._database.run(lambda: list(sales))
        except Problem:
            return False
        archived = {pk: gone for pk, gone, draft in rows if not draft}
        drafts = {pk for pk, _, draft in rows if draft}
        self._listing = _Listing(read_at, archived, drafts, max([0, *archived, *drafts]))
        return True
