"""The routes of the entry rules: challenges, tickets and the waiting room."""

import math
import secrets
from typing import Any

from django.conf import settings

from inventory.card import Card
from inventory.models import Entry
from inventory.problems import Code, Problem
from inventory.reservation import refusal
from inventory.store.lane import Operation
from inventory.store.scripts import SaleScript
from seckill.entry.captcha import CHALLENGE_SECONDS, read_answer
from seckill.entry.draw import draw_number
from seckill.entry.tickets import purchase_url
from seckill.gate.http import Answer, Request, json_answer
from seckill.gate.runtime import Runtime

MIN_POLL_S = 1
MAX_POLL_S = 30
_DETAILS = {
    b"forbidden": "This sale admits buyers through its waiting room.",
    b"not_found": "You have not joined this waiting room.",
}


class _RateLimited(Operation):
    def __init__(self, script: str, **options: object) -> None:
        self.script = SaleScript(script)
        self._options = {"rate": settings.SECKILL_PURCHASE_RATE, **options}

    def arguments(self, sale_id: int, requests: list[Any]) -> dict[str, object]:
        return {"requests": requests, **self._options}


class EntryRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._tickets = _RateLimited("ticket", challenge_seconds=CHALLENGE_SECONDS)
        self._room = _RateLimited("room")

    async def challenge(self, request: Request) -> Answer:
        buyer = request.buyer()
        await self._card(request, Entry.CAPTCHA)
        challenge_id = secrets.token_hex(16)
        async with self._runtime.puzzles.one() as puzzle:
            await self._ask(self._tickets, request, "challenge", buyer, challenge_id, puzzle.answer)
        return json_answer(201, {"challenge_id": challenge_id, "image": puzzle.image})

    async def ticket(self, request: Request) -> Answer:
        buyer = request.buyer()
        challenge_id, answer = read_answer(await request.json())
        await self._ask(self._tickets, request, "ticket", buyer, challenge_id, answer)
        return json_answer(201, {"purchase_url": purchase_url(request.sale_id, buyer)})

    async def place(self, request: Request) -> Answer:
        buyer = request.buyer()
        card = await self._card(request, Entry.QUEUE)
        number = str(draw_number(card.seed, buyer)) if request.scope["method"] == "PUT" else ""
        state, position, ahead, wait_ms, round_ = await self._ask(
            self._room, request, buyer, number
        )
        document = {
            "state": state.decode(),
            "position": position or None,
            "ahead": ahead if position else None,
            "estimated_wait_seconds": None if state == b"sold_out" else math.ceil(wait_ms / 1000),
            "poll_after_seconds": min(MAX_POLL_S, max(MIN_POLL_S, wait_ms // 2000)),
        }
        if state == b"admitted":
            document["purchase_url"] = purchase_url(request.sale_id, buyer, round_)
        return json_answer(200, document, document["state"])

    async def _card(self, request: Request, entry: Entry) -> Card:
        card = (await self._runtime.snapshots.get(request.sale_id)).card
        if card.entry != entry:
            raise Problem(Code.NOT_FOUND, f"This sale's entry rule is {card.entry}.")
        return card

    async def _ask(self, operation: Operation, request: Request, *question: str) -> Any:
        answer = await self._runtime.lanes.submit(operation, request.sale_id, question)
        if isinstance(answer, bytes) and answer != b"ok":
            raise refusal(answer, _DETAILS.get(answer, ""))
        return answer
