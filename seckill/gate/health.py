import asyncio
import contextlib

from redis import RedisError

from idgen import IdError
from inventory.problems import Code, Problem
from inventory.store.shards import DISCOVERY_TIMEOUT_S, connect, shards
from seckill.gate.http import Answer, Request, json_answer
from seckill.gate.runtime import Runtime


class HealthRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._ids = runtime.ids

    async def alive(self, request: Request) -> Answer:
        return json_answer(200, {"status": "alive"})

    async def ready(self, request: Request) -> Answer:
        """A purchase needs an order ID and Redis. It does not need PostgreSQL."""
        try:
            self._ids.next_id()
        except IdError as error:
            raise Problem(Code.UNAVAILABLE, f"No order ID can be issued. {error}") from error
        if not await asyncio.to_thread(_some_primary_answers):
            raise Problem(Code.UNAVAILABLE, "Redis does not answer.")
        return json_answer(200, {"status": "ready"})


def _some_primary_answers() -> bool:
    for url in shards().primaries():
        with contextlib.suppress(RedisError):
            return bool(connect(url, DISCOVERY_TIMEOUT_S).ping())
    return False
