"""The gate's side of waiting_room.lua, and the draw. docs/entry.md has the rules and formula."""

import hmac
from typing import Any, NamedTuple

from django.conf import settings

from inventory.live.keys import SaleOperation, SaleScript
from inventory.live.reserve import refusal
from inventory.redis.batcher import Batcher


def draw_number(seed: str, buyer: str) -> int:
    """52 bits, which a Redis score holds exactly. The lowest number goes first."""
    return int(hmac.digest(seed.encode(), buyer.encode(), "sha256").hex()[:13], 16)


class Place(NamedTuple):
    state: str  # waiting, admitted or sold_out
    position: int  # From 1. It is 0 until the sale starts.
    ahead: int
    wait_ms: int
    round: int  # For the ticket of one who is admitted.


class WaitingRoom(SaleOperation):
    script = SaleScript("waiting_room")

    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher
        self._rate = settings.SECKILL_PURCHASE_RATE

    async def join(self, sale_id: int, buyer: str, *, seed: str) -> Place:
        return await self._ask(sale_id, buyer, str(draw_number(seed, buyer)))

    async def look(self, sale_id: int, buyer: str) -> Place:
        return await self._ask(sale_id, buyer, "")

    def arguments(self, sale_id: int, requests: list[Any]) -> dict[str, object]:
        return {"requests": requests, "rate": self._rate}

    async def _ask(self, sale_id: int, buyer: str, number: str) -> Place:
        answer = await self._batcher.submit(self, sale_id, (buyer, number))
        if isinstance(answer, bytes):
            detail = "You have not joined this waiting room." if answer == b"not_found" else ""
            raise refusal(answer, detail)
        return Place(answer[0].decode(), *answer[1:])
