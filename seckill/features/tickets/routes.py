"""On these routes a buyer gets a purchase URL, after a captcha if the sale asks for one.

Redis decides, and docs/entry.md has the rules.
"""

import secrets
from typing import Any, Literal

import msgspec
from django.conf import settings
from drf_spectacular.extensions import OpenApiSerializerExtension

from inventory.live.keys import SaleOperation, SaleScript
from inventory.live.reserve import refusal
from inventory.models import EntryRule
from inventory.redis.batcher import Batcher
from seckill.auth.tokens import verify_buyer
from seckill.features.tickets.captcha import CaptchaKind, Puzzles, read_answer
from seckill.gate.routing import SALE, read_body, route
from seckill.gate.runtime import Runtime
from seckill.gate.tickets import purchase_url
from seckill.http.messages import Answer, Request, json_answer

CHALLENGE_SECONDS = 120


class ChallengeRequest(msgspec.Struct):
    kind: CaptchaKind | None = None


class Challenge(msgspec.Struct):
    challenge_id: str
    image: str


class AudioChallenge(msgspec.Struct):
    challenge_id: str
    audio: str


class AnyChallenge:
    """In the OpenAPI document, this stands for a challenge of either kind."""


class AnyChallengeSchema(OpenApiSerializerExtension):
    target_class = AnyChallenge

    def get_name(self, auto_schema: Any, direction: Any) -> str:
        return AnyChallenge.__name__

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        forms = (Challenge, AudioChallenge)
        return {"anyOf": [auto_schema.resolve_serializer(each, direction).ref for each in forms]}


class SolutionRequest(msgspec.Struct):
    challenge_id: str | None = None
    answer: str | float | None = None


class Ticket(msgspec.Struct):
    purchase_url: str


class TicketCheck(SaleOperation):
    """Asks tickets.lua whether a buyer may have a captcha or a purchase URL."""

    script = SaleScript("tickets", beside=__file__)

    def __init__(self, batcher: Batcher, route: Literal["challenge", "ticket"]) -> None:
        self._batcher = batcher
        rate = settings.SECKILL_PURCHASE_RATE
        self.options = {"route": route, "rate": rate, "challenge_seconds": CHALLENGE_SECONDS}

    async def ask(
        self, sale_id: int, buyer: str, eligibility: str, challenge: str, answer: str
    ) -> None:
        """Keeps a challenge's answer, or allows a ticket. Otherwise it raises the refusal."""
        request = {
            "buyer": buyer,
            "eligibility": eligibility,
            "challenge": challenge,
            "answer": answer,
        }
        answer = await self._batcher.submit(self, sale_id, request)
        if answer == b"forbidden":
            raise refusal(answer, "This sale admits buyers through its waiting room.")
        if answer != b"ok":
            raise refusal(answer)


class TicketRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._snapshots, self._ask = runtime.snapshots, runtime.eligibility.ask
        self._keep_challenge = TicketCheck(runtime.batcher, "challenge").ask
        self._allow_ticket = TicketCheck(runtime.batcher, "ticket").ask
        self._images, self._sounds = Puzzles("image"), Puzzles("audio")
        runtime.each_second.append(self._draw_ahead)
        runtime.at_the_end.extend([self._images.close, self._sounds.close])

    @route(
        "POST",
        f"{SALE}/challenges",
        "challenges",
        operation_id="challenges_create",
        request=ChallengeRequest,
        responses={201: AnyChallenge},
    )
    async def challenge(self, request: Request, sale_id: int) -> Answer:
        """A captcha, as a data: URL: an image of a sum, or with `audio` four spoken digits."""
        asking = sale_id, verify_buyer(request.authorization), request.authorization
        is_heard = (await read_body(request, ChallengeRequest)).kind == "audio"
        puzzles, form = (self._sounds, AudioChallenge) if is_heard else (self._images, Challenge)
        await self._snapshots.sale_with(EntryRule.CAPTCHA, sale_id)
        challenge_id = secrets.token_hex(16)
        async with puzzles.one() as puzzle:
            await self._ask(self._keep_challenge, *asking, challenge_id, puzzle.answer)
        return json_answer(201, form(challenge_id, puzzle.data_url))

    @route(
        "POST",
        f"{SALE}/tickets",
        "tickets",
        operation_id="tickets_create",
        request=SolutionRequest,
        responses={201: Ticket},
    )
    async def ticket(self, request: Request, sale_id: int) -> Answer:
        """A purchase URL. A captcha sale needs a challenge's answer."""
        buyer = verify_buyer(request.authorization)
        sent = await read_body(request, SolutionRequest)
        solution = read_answer(sent.challenge_id, sent.answer)
        await self._ask(self._allow_ticket, sale_id, buyer, request.authorization, *solution)
        return json_answer(201, Ticket(purchase_url(sale_id, buyer)))

    def _draw_ahead(self) -> None:
        """The crowd looks at a sale before it buys, so captchas are drawn meanwhile."""
        if any(each.sale.entry == EntryRule.CAPTCHA for each in self._snapshots.latest.values()):
            self._images.prepare()
            self._sounds.prepare()


ROUTES = [TicketRoutes]
