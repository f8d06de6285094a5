import asyncio
import contextlib
from typing import Any

from redis import RedisError

from inventory.problems import Code, Problem
from inventory.store.lane import Batch, Lane, Operation
from inventory.store.scripts import sale_key
from inventory.store.shards import MAP_LIFETIME_S, shards

REDIRECT_PAUSE_S = 0.05
MAX_REDIRECTS = 40  # Then a slot that is still moving means 503.


class Lanes:
    """A lane for each primary, so that a lost shard stops only its own sales."""

    def __init__(self) -> None:
        self._shards = shards()
        self._lanes: dict[str, Lane] = {}
        self._redirected: list[Batch] = []
        self._follower: asyncio.Task[None] | None = None

    def submit(self, operation: Operation, sale_id: int, request: object) -> asyncio.Future[Any]:
        """The request's answer. Fails with SaleMissing, or a Problem when Redis is unavailable."""
        return self._lane(sale_id).submit(operation, sale_id, request)

    def notify(self, operation: Operation, sale_id: int, request: object) -> None:
        """Send a request whose answer, or failure, concerns nobody."""
        with contextlib.suppress(Problem):
            self.submit(operation, sale_id, request).cancel()

    async def follow_primaries(self) -> None:
        while True:
            await asyncio.sleep(MAP_LIFETIME_S / 2)
            await asyncio.to_thread(self._shards.refresh)
            for url in self._lanes.keys() - self._shards.primaries():
                await self._lanes.pop(url).close()

    async def close(self) -> None:
        if self._follower:
            await self._follower
        for lane in self._lanes.values():
            await lane.close()

    def _lane(self, sale_id: int) -> Lane:
        try:
            url = self._shards.locate(sale_key(sale_id))
        except RedisError as error:
            raise Problem(Code.UNAVAILABLE) from error
        lane = self._lanes.get(url)
        if lane is None:
            lane = self._lanes[url] = Lane(url, self._redirect)
        return lane

    def _redirect(self, batch: Batch) -> None:
        batch.redirects += 1
        if batch.redirects > MAX_REDIRECTS:
            batch.fail()
            return
        self._redirected.append(batch)
        if self._follower is None:
            self._follower = asyncio.create_task(self._follow_slots())

    async def _follow_slots(self) -> None:
        await asyncio.sleep(REDIRECT_PAUSE_S)
        await asyncio.to_thread(self._shards.refresh, REDIRECT_PAUSE_S)
        batches, self._redirected, self._follower = self._redirected, [], None
        for batch in batches:
            try:
                self._lane(batch.sale_id).resubmit(batch)
            except Problem:
                batch.fail()
