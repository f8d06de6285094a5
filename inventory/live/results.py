"""The gate's side of result.lua: what became of an accepted purchase."""

import asyncio
import time
from typing import Any, NamedTuple

from inventory.common.errors import Code, Problem
from inventory.live import SaleMissing
from inventory.live.keys import SaleOperation, SaleScript
from inventory.redis.batcher import Batcher

POLL_S = 0.005
SETTLE_WAIT_S = 5  # Less than nginx waits.
MAX_WAITING = 20_000
MAX_ASKED = 1024


class _Waiter(NamedTuple):
    order_id: str
    buyer: str
    deadline: float
    future: asyncio.Future[str | None]


class Results(SaleOperation):
    script = SaleScript("result")

    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher
        self._waiters: dict[int, list[_Waiter]] = {}
        self._pollers: set[asyncio.Task[None]] = set()
        self._waiting = 0

    async def read(self, sale_id: int, *, buyer: str, order_id: int) -> str | None:
        """`queued`, `ordered` or a failure's code, if this buyer has such a purchase."""
        return _state(await self._batcher.submit(self, sale_id, str(order_id)), buyer)

    async def settled(self, sale_id: int, *, buyer: str, order_id: int) -> str:
        """`ordered` or a failure's code, which Redis is told only after PostgreSQL's commit."""
        if self._waiting >= MAX_WAITING:
            raise Problem(Code.UNAVAILABLE)
        if sale_id not in self._waiters:
            self._waiters[sale_id] = []
            poller = asyncio.create_task(self._poll(sale_id))
            self._pollers.add(poller)
            poller.add_done_callback(self._pollers.discard)
        future = asyncio.get_running_loop().create_future()
        deadline = time.monotonic() + SETTLE_WAIT_S
        self._waiters[sale_id].append(_Waiter(str(order_id), buyer, deadline, future))
        self._waiting += 1
        try:
            state = await future
        finally:
            self._waiting -= 1
        if state in (None, "queued"):  # Redis lost the claim, or settling it takes too long.
            raise Problem(Code.UNAVAILABLE)
        return state

    async def _poll(self, sale_id: int) -> None:
        """Claims are settled oldest first, so while the first one waits, only it is asked about."""
        waiters, count = self._waiters[sale_id], 1
        while oldest := waiters[:count]:
            await self._answer(sale_id, oldest)
            waiters[: len(oldest)] = unanswered = [w for w in oldest if not w.future.done()]
            count = 1 if unanswered else MAX_ASKED
            if unanswered:
                await asyncio.sleep(POLL_S)
        del self._waiters[sale_id]

    async def _answer(self, sale_id: int, waiters: list[_Waiter]) -> None:
        """Answers those whose wait is over."""
        try:
            order_ids = [waiter.order_id for waiter in waiters]
            results = await self._batcher.submit(_MANY, sale_id, order_ids)
        except (Problem, SaleMissing):
            results = [None] * len(waiters)
        now = time.monotonic()
        for waiter, result in zip(waiters, results, strict=True):
            state = _state(result, waiter.buyer)
            if not waiter.future.done() and (state != "queued" or now >= waiter.deadline):
                waiter.future.set_result(state)


class _ManyResults(SaleOperation):
    """Its one request is a list of order IDs. A sale's poller sends one at a time."""

    script = Results.script

    def arguments(self, sale_id: int, requests: list[Any]) -> dict[str, object]:
        (order_ids,) = requests
        return {"requests": order_ids}

    def answers(self, sale_id: int, reply: Any, sent_at: float) -> list[Any]:
        return [reply]


_MANY = _ManyResults()


def _state(result: bytes | None, buyer: str) -> str | None:
    state, _, owner = (result or b"").decode().partition(" ")
    return state if owner == buyer else None
