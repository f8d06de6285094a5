"""The gate calls waiting_room.lua from here.

docs/entry.md has the rules.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from django.conf import settings

from inventory.journal.pusher import Pusher
from inventory.live.chain import ChainedOperation
from inventory.live.keys import SaleScript
from inventory.live.reserve import refusal
from inventory.redis.batcher import Batcher

MAX_PLACES = 10  # Once the draw has closed, one buyer may take this many, one after another.
MAX_FRESH_TURNS = 2  # A buyer may exchange this many turns for a first turn at another variant.


class Place(NamedTuple):
    state: Literal["waiting", "admitted", "sold_out", "limit_reached"]
    position: int  # It counts from 1, and is 0 until the sale starts.
    ahead: int
    wait_ms: int  # The time until the buyer's turn, or until its end if they are admitted.
    poll_after_s: int
    paused: bool
    draw_is_open: bool
    was_drawn: bool  # The draw is closed, and this buyer joined in time for it.
    others_left: bool  # The variant that the buyer named is sold out, and another is on sale.
    missed_turn: bool
    variant: int | None = None


class WaitingRoom(ChainedOperation):
    script = SaleScript("waiting_room", beside=__file__)

    def __init__(self, batcher: Batcher, pusher: Pusher, trigger: Callable[..., None]) -> None:
        super().__init__(batcher, pusher, trigger)
        self.options = {
            "rate": settings.SECKILL_PURCHASE_RATE,
            "max_places": MAX_PLACES,
            "max_fresh_turns": MAX_FRESH_TURNS,
        }

    async def join(
        self, sale_id: int, buyer: str, eligibility: str, number: int, naming: Mapping[str, int]
    ) -> Place:
        """`naming` is empty, or has the `variant` that the buyer wants, which is False for any."""
        joining = {"action": "join", "number": str(number), **naming}
        return _place(await self._ask(sale_id, buyer=buyer, eligibility=eligibility, **joining))

    async def look(self, sale_id: int, buyer: str, eligibility: str, is_peeking: bool) -> Place:
        action = "peek" if is_peeking else "look"
        return _place(await self._ask(sale_id, action=action, buyer=buyer, eligibility=eligibility))

    async def leave(self, sale_id: int, buyer: str) -> None:
        await self._ask(sale_id, action="leave", buyer=buyer)

    async def _ask(self, sale_id: int, **request: object) -> Any:
        answer = await self._batcher.submit(self, sale_id, request)
        if answer == b"not_found":
            raise refusal(answer, "You have not joined this waiting room.")
        if isinstance(answer, bytes) and answer != b"ok":
            raise refusal(answer)
        return answer


def _place(answer: list[Any]) -> Place:
    (state, *figures), facts, *variant = answer
    fields: list[Any] = [state.decode(), *figures, *map(bool, facts), *variant]
    return Place(*fields)
