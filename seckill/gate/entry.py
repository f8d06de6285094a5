"""These routes lead a buyer to a purchase URL, in a sale that has an entry rule.

A buyer gets one by asking for a ticket, by solving a captcha first, or by waiting for a turn in the
waiting room. Redis decides in each case, and docs/entry.md has the rules.
"""

import math
import secrets

from inventory.common.errors import Code, Problem
from inventory.live.public_sale import PublicSale
from inventory.live.tickets import TicketCheck
from inventory.live.waiting_room import WaitingRoom, draw_number
from inventory.models import Entry
from seckill.auth.tokens import verify_buyer
from seckill.entry.captcha import read_answer
from seckill.entry.tickets import purchase_url
from seckill.gate.runtime import Runtime
from seckill.http.ignored import Takes
from seckill.http.messages import NO_STORE, Answer, Request, json_answer

TICKET_TAKES = Takes(fields=["challenge_id", "answer"])
_LEFT = Answer(204, NO_STORE, b"", "left")


class EntryRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._ask = runtime.eligibility.ask
        self._keep_challenge = TicketCheck(runtime.batcher, "challenge").ask
        self._allow_ticket = TicketCheck(runtime.batcher, "ticket").ask
        self._room = WaitingRoom(runtime.batcher)

    async def challenge(self, request: Request, sale_id: int) -> Answer:
        buyer = await _buyer_of(request)
        await self._sale_with(Entry.CAPTCHA, sale_id)
        challenge_id = secrets.token_hex(16)
        async with self._runtime.puzzles.one() as puzzle:
            await self._ask(
                self._keep_challenge,
                sale_id,
                buyer,
                request.authorization,
                challenge_id,
                puzzle.answer,
            )
        return json_answer(201, {"challenge_id": challenge_id, "image": puzzle.image})

    async def ticket(self, request: Request, sale_id: int) -> Answer:
        buyer = await _buyer_of(request)
        challenge_id, answer = read_answer(await request.json())
        await self._ask(
            self._allow_ticket, sale_id, buyer, request.authorization, challenge_id, answer
        )
        return json_answer(201, {"purchase_url": purchase_url(sale_id, buyer)})

    async def place(self, request: Request, sale_id: int) -> Answer:
        buyer = await _buyer_of(request)
        number = draw_number((await self._sale_with(Entry.QUEUE, sale_id)).seed, buyer)
        if request.method == b"PUT":
            place = await self._ask(self._room.join, sale_id, buyer, request.authorization, number)
        else:
            place = await self._ask(self._room.look, sale_id, buyer, request.authorization)
        wait_s = math.ceil(place.wait_ms / 1000)
        document = {
            "state": place.state,
            "position": place.position or None,
            "ahead": place.ahead if place.position else None,
            "estimated_wait_seconds": {"waiting": wait_s, "admitted": 0}.get(place.state),
            "poll_after_seconds": place.poll_after_s,
            "paused": place.paused,
            "draw_open": place.draw_is_open,
            "draw_number": number if place.was_drawn else None,
        }
        if place.state == "admitted":
            document["purchase_url"] = purchase_url(sale_id, buyer)
            document["turn_seconds_left"] = wait_s
        return json_answer(200, document, place.state)

    async def leave(self, request: Request, sale_id: int) -> Answer:
        buyer = await _buyer_of(request)
        await self._sale_with(Entry.QUEUE, sale_id)
        await self._room.leave(sale_id, buyer)
        return _LEFT

    async def _sale_with(self, entry: Entry, sale_id: int) -> PublicSale:
        sale = (await self._runtime.snapshots.get(sale_id)).sale
        if sale.entry != entry:
            raise Problem(Code.NOT_FOUND, f"This sale's entry rule is {sale.entry}.")
        return sale


async def _buyer_of(request: Request) -> str:
    """Returns the verified buyer. It waits for the body, whose ignored fields the answer names."""
    buyer = verify_buyer(request.authorization)
    await request.body()
    return buyer
