"""The routes of the entry rules: challenges, tickets and the waiting room."""

import math
import secrets

from inventory.common.errors import Code, Problem
from inventory.live.public_sale import PublicSale
from inventory.live.tickets import TicketCheck
from inventory.live.waiting_room import WaitingRoom, draw_number
from inventory.models import Entry
from seckill.gate.captcha import read_answer
from seckill.gate.http import NO_STORE, Answer, Request, json_answer
from seckill.gate.runtime import Runtime
from seckill.gate.tickets import purchase_url

_LEFT = Answer(204, NO_STORE, b"", "left")


class EntryRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._ask = runtime.eligibility.ask
        self._keep_challenge = TicketCheck(runtime.batcher, "challenge").ask
        self._allow_ticket = TicketCheck(runtime.batcher, "ticket").ask
        self._room = WaitingRoom(runtime.batcher)

    async def challenge(self, request: Request) -> Answer:
        buyer = request.buyer()
        await self._sale_with(Entry.CAPTCHA, request)
        challenge_id = secrets.token_hex(16)
        async with self._runtime.puzzles.one() as puzzle:
            await self._ask(self._keep_challenge, request, buyer, challenge_id, puzzle.answer)
        return json_answer(201, {"challenge_id": challenge_id, "image": puzzle.image})

    async def ticket(self, request: Request) -> Answer:
        buyer = request.buyer()
        challenge_id, answer = read_answer(await request.json())
        await self._ask(self._allow_ticket, request, buyer, challenge_id, answer)
        return json_answer(201, {"purchase_url": purchase_url(request.sale_id, buyer)})

    async def place(self, request: Request) -> Answer:
        buyer = request.buyer()
        number = draw_number((await self._sale_with(Entry.QUEUE, request)).seed, buyer)
        if request.method == b"PUT":
            place = await self._ask(self._room.join, request, buyer, number)
        else:
            place = await self._ask(self._room.look, request, buyer)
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
            document["purchase_url"] = purchase_url(request.sale_id, buyer)
            document["turn_seconds_left"] = wait_s
        return json_answer(200, document, place.state)

    async def leave(self, request: Request) -> Answer:
        buyer = request.buyer()
        await self._sale_with(Entry.QUEUE, request)
        await self._room.leave(request.sale_id, buyer)
        return _LEFT

    async def _sale_with(self, entry: Entry, request: Request) -> PublicSale:
        sale = (await self._runtime.snapshots.get(request.sale_id)).sale
        if sale.entry != entry:
            raise Problem(Code.NOT_FOUND, f"This sale's entry rule is {sale.entry}.")
        return sale
