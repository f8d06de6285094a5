"""The routes of the entry rules: challenges, tickets and the waiting room."""

import math
import secrets

from inventory.common.errors import Code, Problem
from inventory.live.public_sale import PublicSale
from inventory.live.tickets import TicketChecks
from inventory.live.waiting_room import WaitingRoom
from inventory.models import Entry
from seckill.gate.captcha import read_answer
from seckill.gate.http import Answer, Request, json_answer
from seckill.gate.runtime import Runtime
from seckill.gate.tickets import purchase_url

MIN_POLL_S = 1
MAX_POLL_S = 30


class EntryRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._tickets = TicketChecks(runtime.batcher)
        self._room = WaitingRoom(runtime.batcher)

    async def challenge(self, request: Request) -> Answer:
        buyer = request.buyer()
        await self._sale_with(Entry.CAPTCHA, request)
        challenge_id = secrets.token_hex(16)
        async with self._runtime.puzzles.one() as puzzle:
            await self._tickets.keep_challenge(request.sale_id, buyer, challenge_id, puzzle.answer)
        return json_answer(201, {"challenge_id": challenge_id, "image": puzzle.image})

    async def ticket(self, request: Request) -> Answer:
        buyer = request.buyer()
        challenge_id, answer = read_answer(await request.json())
        await self._tickets.allow_ticket(request.sale_id, buyer, challenge_id, answer)
        return json_answer(201, {"purchase_url": purchase_url(request.sale_id, buyer)})

    async def place(self, request: Request) -> Answer:
        buyer = request.buyer()
        sale = await self._sale_with(Entry.QUEUE, request)
        if request.scope["method"] == "PUT":
            place = await self._room.join(request.sale_id, buyer, seed=sale.seed)
        else:
            place = await self._room.look(request.sale_id, buyer)
        wait_s = math.ceil(place.wait_ms / 1000)
        document = {
            "state": place.state,
            "position": place.position or None,
            "ahead": place.ahead if place.position else None,
            "estimated_wait_seconds": None if place.state == "sold_out" else wait_s,
            "poll_after_seconds": min(MAX_POLL_S, max(MIN_POLL_S, place.wait_ms // 2000)),
        }
        if place.state == "admitted":
            document["purchase_url"] = purchase_url(request.sale_id, buyer, place.round)
        return json_answer(200, document, place.state)

    async def _sale_with(self, entry: Entry, request: Request) -> PublicSale:
        sale = (await self._runtime.snapshots.get(request.sale_id)).sale
        if sale.entry != entry:
            raise Problem(Code.NOT_FOUND, f"This sale's entry rule is {sale.entry}.")
        return sale
