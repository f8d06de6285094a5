"""The gate's side of tickets.lua: who may have a captcha, or a purchase URL."""

from typing import Any

from django.conf import settings

from inventory.live.keys import SaleOperation, SaleScript
from inventory.live.reserve import refusal
from inventory.redis.batcher import Batcher

CHALLENGE_SECONDS = 120


class TicketChecks(SaleOperation):
    """Both methods raise the refusal, if there is one."""

    script = SaleScript("tickets")

    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher
        self._rate = settings.SECKILL_PURCHASE_RATE

    async def keep_challenge(
        self, sale_id: int, buyer: str, standing: str, *, challenge: str, answer: str
    ) -> None:
        await self._ask(sale_id, ("challenge", buyer, standing, challenge, answer))

    async def allow_ticket(
        self, sale_id: int, buyer: str, standing: str, *, challenge: str, answer: str
    ) -> None:
        await self._ask(sale_id, ("ticket", buyer, standing, challenge, answer))

    def arguments(self, sale_id: int, requests: list[Any]) -> dict[str, object]:
        return {"requests": requests, "rate": self._rate, "challenge_seconds": CHALLENGE_SECONDS}

    async def _ask(self, sale_id: int, request: tuple[str, ...]) -> None:
        answer = await self._batcher.submit(self, sale_id, request)
        if answer == b"forbidden":
            raise refusal(answer, "This sale admits buyers through its waiting room.")
        if answer != b"ok":
            raise refusal(answer)
