"""The gate calls waiting_room.lua from here, and works out each buyer's number in the draw.

docs/entry.md has the rules and the formula.
"""

import hmac
from typing import Any, NamedTuple

from django.conf import settings

from inventory.live.keys import SaleOperation, SaleScript
from inventory.live.reserve import refusal
from inventory.redis.batcher import Batcher

MAX_PLACES = 10  # Once the draw has closed, one buyer may take this many, one after another.


def draw_number(seed: str, buyer: str) -> int:
    """The number has 52 bits, which fit a Redis score exactly. The lowest number goes first."""
    return int(hmac.digest(seed.encode(), buyer.encode(), "sha256").hex()[:13], 16)


class Place(NamedTuple):
    state: str  # waiting, admitted, sold_out or limit_reached
    position: int  # It counts from 1, and is 0 until the sale starts.
    ahead: int
    wait_ms: int  # The time until the buyer's turn, or until its end if they are admitted.
    poll_after_s: int
    paused: bool
    draw_is_open: bool
    was_drawn: bool  # The draw is closed, and this buyer joined in time for it.


class WaitingRoom(SaleOperation):
    script = SaleScript("waiting_room", "attempts", "records", "turns")

    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher
        self.options = {"rate": settings.SECKILL_PURCHASE_RATE, "max_places": MAX_PLACES}

    async def join(self, sale_id: int, buyer: str, standing: str, number: int) -> Place:
        joining = {"action": "join", "number": str(number)}
        return _place(await self._ask(sale_id, buyer=buyer, standing=standing, **joining))

    async def look(self, sale_id: int, buyer: str, standing: str) -> Place:
        return _place(await self._ask(sale_id, action="look", buyer=buyer, standing=standing))

    async def leave(self, sale_id: int, buyer: str) -> None:
        await self._ask(sale_id, action="leave", buyer=buyer)

    async def _ask(self, sale_id: int, **request: str) -> Any:
        answer = await self._batcher.submit(self, sale_id, request)
        if answer == b"not_found":
            raise refusal(answer, "You have not joined this waiting room.")
        if isinstance(answer, bytes) and answer != b"ok":
            raise refusal(answer)
        return answer


def _place(answer: list[Any]) -> Place:
    (paused, draw_is_open, was_drawn), state, *figures = answer
    return Place._make((state.decode(), *figures, paused == 1, draw_is_open == 1, was_drawn == 1))
