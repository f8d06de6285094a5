import asyncio
import contextlib
from typing import Any

from redis import RedisError

from inventory.problems import Code, Problem
from inventory.store.lane import Lane, Operation
from inventory.store.scripts import sale_key
from inventory.store.shards import MAP_LIFETIME_S, shards


class Lanes:
    """A lane for each primary, so that a lost shard stops only its own sales."""

    def __init__(self) -> None:
        self._shards = shards()
        self._lanes: dict[str, Lane] = {}

    def submit(self, operation: Operation, sale_id: int, request: object) -> asyncio.Future[Any]:
        """The request's answer. Fails with SaleMissing, or a Problem when Redis is unavailable."""
        try:
            url = self._shards.locate(sale_key(sale_id))
        except RedisError as error:
            raise Problem(Code.UNAVAILABLE) from error
        lane = self._lanes.get(url)
        if lane is None:
            lane = self._lanes[url] = Lane(url)
        return lane.submit(operation, sale_id, request)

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
        for lane in self._lanes.values():
            await lane.close()
