"""The gate's side of waiting_room.lua, and the draw. docs/entry.md has the rules and formula."""

import hmac
from typing import Any, NamedTuple

from django.conf import settings

from inventory.live.keys import SaleOperation, SaleScript
from inventory.live.reserve import refusal
from inventory.redis.batcher import Batcher

MAX_PLACES = 10  # That one buyer may take, one after another, once the draw has closed.


def draw_number(seed: str, buyer: str) -> int:
    """52 bits, which a Redis score holds exactly. The lowest number goes first."""
    return int(hmac.digest(seed.encode(), buyer.encode(), "sha256").hex()[:13], 16)


class Place(NamedTuple):
    state: str  # waiting, admitted, sold_out or limit_reached
    position: int  # From 1. It is 0 until the sale starts.
    ahead: int
    wait_ms: int  # Until the buyer's turn, or until its end if they are admitted.
    poll_after_s: int
    paused: bool
    draw_is_open: bool
    was_drawn: bool  # The draw is closed, and this buyer joined in time for it.


class WaitingRoom(SaleOperation):
    script = SaleScript("waiting_room", "turns")

    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher
        self._rate = settings.SECKILL_PURCHASE_RATE

    async def join(self, sale_id: int, buyer: str, standing: str, number: int) -> Place:
        return _place(await self._ask(sale_id, "join", buyer, standing, str(number)))

    async def look(self, sale_id: int, buyer: str, standing: str) -> Place:
        return _place(await self._ask(sale_id, "look", buyer, standing))

    async def leave(self, sale_id: int, buyer: str) -> None:
        await self._ask(sale_id, "leave", buyer)

    def arguments(self, sale_id: int, requests: list[Any]) -> dict[str, object]:
        return {"requests": requests, "rate": self._rate, "max_places": MAX_PLACES}

    async def _ask(self, sale_id: int, *request: str) -> Any:
        answer = await self._batcher.submit(self, sale_id, request)
        if answer == b"not_found":
            raise refusal(answer, "You have not joined this waiting room.")
        if isinstance(answer, bytes) and answer != b"ok":
            raise refusal(answer)
        return answer


def _place(answer: list[Any]) -> Place:
    (paused, draw_is_open, was_drawn), state, *figures = answer
    return Place._make((state.decode(), *figures, paused == 1, draw_is_open == 1, was_drawn == 1))
