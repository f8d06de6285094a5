"""The gate's side of reserve.lua."""

import time
from collections.abc import Callable
from typing import Any

from django.conf import settings

from idgen import IdError, IdGenerator
from inventory.common.errors import Code, Problem
from inventory.live.keys import SaleOperation, SaleScript
from inventory.live.sold_out import LEASE_MS, Flags
from inventory.redis.batcher import Batcher

NO_TICKET = 0
BAD_TICKET = -1


def refusal(answer: bytes, detail: str = "") -> Problem:
    """The Problem for a script's answer "CODE" or "CODE MILLISECONDS"."""
    code, _, retry_after_ms = answer.decode().partition(" ")
    return Problem(Code(code), detail, retry_after_s=int(retry_after_ms or 0) / 1000)


class Reservations(SaleOperation):
    script = SaleScript("reserve")
    replicated = True

    def __init__(self, batcher: Batcher, ids: IdGenerator, trigger: Callable[[int], None]) -> None:
        """`trigger` is called with a sale's ID when its new claims need a worker."""
        self.flags = Flags()
        self._batcher = batcher
        self._ids = ids
        self._trigger = trigger
        self._renewal = _Renewal(self)
        self._options = {
            "rate": settings.SECKILL_PURCHASE_RATE,
            "lease_ms": LEASE_MS,
            "max_backlog": settings.SECKILL_MAX_BACKLOG,
            "replicated": settings.SECKILL_REDIS_MIN_REPLICAS > 0,
        }

    def never_won(self, sale_id: int, digest: bytes) -> bool | None:
        """While the sale's flag is up, whether this key surely has not won. Otherwise None."""
        now = time.monotonic()
        flag = self.flags.live(sale_id, now)
        if flag is None:
            return None
        if now >= flag.renew_at:
            # Renewing ahead keeps the crowd from falling through to Redis between two leases.
            flag.renew_at = flag.until
            self._batcher.notify(self._renewal, sale_id, None)
        return digest not in flag.filter

    async def reserve(
        self, sale_id: int, *, buyer: str, key: str, digest: bytes, quantity: int, ticket: int
    ) -> tuple[bytes, bool]:
        """The order ID and whether it is a replay. Raises the refusal otherwise."""
        request = (digest.hex(), key, buyer, quantity, ticket)
        answer = await self._batcher.submit(self, sale_id, request)
        word, _, order_id = answer.partition(b" ")
        if word not in (b"accepted", b"replayed"):
            raise refusal(answer)
        return order_id, word == b"replayed"

    def arguments(self, sale_id: int, requests: list[Any]) -> dict[str, object]:
        try:
            order_ids = list(map(str, self._ids.take(len(requests))))
        except IdError as error:
            raise Problem(Code.UNAVAILABLE) from error
        return {
            "requests": requests,
            "order_ids": order_ids,
            "filter": self.flags.version(sale_id),
            **self._options,
        }

    def answers(self, sale_id: int, reply: Any, sent_at: float) -> list[Any]:
        answers, needs_worker, *lease = reply
        if needs_worker:
            self._trigger(sale_id)
        if lease:
            self.flags.grant(sale_id, sent_at, *lease)
        return answers


class _Renewal(SaleOperation):
    """A call without purchases, which asks only for the next lease."""

    script = Reservations.script

    def __init__(self, reservations: Reservations) -> None:
        self._reservations = reservations

    def arguments(self, sale_id: int, requests: list[Any]) -> dict[str, object]:
        return self._reservations.arguments(sale_id, [])

    def answers(self, sale_id: int, reply: Any, sent_at: float) -> list[Any]:
        return self._reservations.answers(sale_id, reply, sent_at)
