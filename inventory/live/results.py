"""The gate's side of result.lua: what became of an accepted purchase.

Under `postgres` durability a winner waits here for their order. One poller for each sale asks Redis
on behalf of all who wait.
"""

import asyncio
import time
from typing import NamedTuple

from inventory.common.errors import Code, Problem
from inventory.live import SaleMissing
from inventory.live.keys import SaleOperation, SaleScript
from inventory.redis.batcher import MAX_WAITING, Batcher

POLL_S = 0.005
SETTLE_WAIT_S = 5  # This is less than nginx waits.
MAX_ASKED = 1024


def asking_about(buyer: str, order_id: int) -> dict[str, str]:
    return {"buyer": buyer, "order_id": str(order_id)}


class _Waiter(NamedTuple):
    question: dict[str, str]
    deadline: float
    future: asyncio.Future[bytes | None]


class Results(SaleOperation):
    script: SaleScript = SaleScript("result", "batches", "records")

    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher
        self._waiters: dict[int, list[_Waiter]] = {}
        self._pollers: dict[int, asyncio.Task[None]] = {}
        self._waiting = 0

    async def read(self, sale_id: int, *, buyer: str, order_id: int) -> str | None:
        """Gives `queued`, `ordered` or a failure's code, if this buyer has such a purchase."""
        state = await self._batcher.submit(self, sale_id, asking_about(buyer, order_id))
        return state and state.decode()

    async def settled(self, sale_id: int, *, buyer: str, order_id: int) -> str:
        """Gives `ordered` or a failure's code, which Redis is told only after the commit."""
        if self._waiting >= MAX_WAITING:
            raise Problem(Code.UNAVAILABLE)
        if sale_id not in self._waiters:
            self._waiters[sale_id] = []
            self._pollers[sale_id] = asyncio.create_task(self._poll(sale_id))
        future = asyncio.get_running_loop().create_future()
        deadline = time.monotonic() + SETTLE_WAIT_S
        self._waiters[sale_id].append(_Waiter(asking_about(buyer, order_id), deadline, future))
        self._waiting += 1
        try:
            state = await future
        finally:
            self._waiting -= 1
        if state in (None, b"queued"):  # Redis has lost the claim, or settling it takes too long.
            raise Problem(Code.UNAVAILABLE)
        return state.decode()

    async def _poll(self, sale_id: int) -> None:
        """Claims are settled oldest first, so while the first one waits, only it is asked about."""
        waiters, count = self._waiters[sale_id], 1
        while oldest := waiters[:count]:
            states, now = await self._ask(sale_id, oldest), time.monotonic()
            for waiter, state in zip(oldest, states, strict=True):
                if not waiter.future.done() and (state != b"queued" or now >= waiter.deadline):
                    waiter.future.set_result(state)
            waiters[: len(oldest)] = unanswered = [w for w in oldest if not w.future.done()]
            count = 1 if unanswered else MAX_ASKED
            if unanswered:
                await asyncio.sleep(POLL_S)
        del self._waiters[sale_id], self._pollers[sale_id]

    async def _ask(self, sale_id: int, waiters: list[_Waiter]) -> list[bytes | None]:
        try:
            asked = [self._batcher.submit(self, sale_id, waiter.question) for waiter in waiters]
            return await asyncio.gather(*asked)
        except (Problem, SaleMissing):
            return [None] * len(waiters)
