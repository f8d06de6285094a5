"""A limit for each caller, over all processes, on a gate route that concerns no one sale."""

from hashlib import blake2b
from pathlib import Path
from typing import Any

from inventory.common.errors import Code, Problem
from inventory.common.rates import Rate
from inventory.redis.batcher import Batcher, Operation
from inventory.redis.scripts import Script


class RateCounter(Operation):
    script = Script(Path(__file__).with_suffix(".lua"))

    def __init__(self, batcher: Batcher, name: str, rate: Rate) -> None:
        self._batcher = batcher
        self._keys = (f"seckill:rate:{{{name}}}:",)
        self._limit, self._seconds = rate

    async def count(self, caller: str) -> None:
        """Raises Problem past the limit. While Redis is down, there is none."""
        try:
            count = await self._batcher.submit(self, 0, caller)
        except Problem:
            return
        if count > self._limit:
            raise Problem(Code.RATE_LIMITED, retry_after_s=self._seconds)

    def keys(self, target: int) -> tuple[str, ...]:
        return self._keys

    def arguments(self, target: int, requests: list[Any]) -> dict[str, object]:
        callers = [
            blake2b(each.encode(), digest_size=8).hexdigest() for each in requests
        ]  # No names.
        return {"requests": callers, "seconds": self._seconds}

    def error(self, target: int, reply: Any) -> None:
        return None
