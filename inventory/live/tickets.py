"""The gate's side of tickets.lua: who may have a captcha, or a purchase URL."""

from typing import Any, Literal

from django.conf import settings

from inventory.live.keys import SaleOperation, SaleScript
from inventory.live.reserve import refusal
from inventory.redis.batcher import Batcher

CHALLENGE_SECONDS = 120


class TicketCheck(SaleOperation):
    script = SaleScript("tickets")

    def __init__(self, batcher: Batcher, kind: Literal["challenge", "ticket"]) -> None:
        self._batcher, self._kind = batcher, kind
        self._rate = settings.SECKILL_PURCHASE_RATE

    def arguments(self, sale_id: int, requests: list[Any]) -> dict[str, object]:
        return {"requests": requests, "rate": self._rate, "challenge_seconds": CHALLENGE_SECONDS}

    async def ask(
        self, sale_id: int, buyer: str, standing: str, challenge: str, answer: str
    ) -> None:
        """Keeps a challenge's answer, or allows a ticket. Otherwise it raises the refusal."""
        request = (self._kind, buyer, standing, challenge, answer)
        answer = await self._batcher.submit(self, sale_id, request)
        if answer == b"forbidden":
            raise refusal(answer, "This sale admits buyers through its waiting room.")
        if answer != b"ok":
            raise refusal(answer)
