"""The gate's side of reserve.lua."""

import asyncio
import operator
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from django.conf import settings

from idgen import IdError, IdGenerator
from inventory.common.errors import Code, Problem, invalid
from inventory.live.flags import LEASE_MS, WHOLE_SALE, Flag, Flags, words_of
from inventory.live.keys import SaleOperation, SaleScript
from inventory.redis.batcher import Batcher

# Below this, a closed sale gets no flag: each refusal is exact, and an operator's change instant.
CROWD_PER_S = 10
NO_TICKET = 0
BAD_TICKET = -1
BLOCKED = "blocked"  # A buyer's standing. Any other is the required claim that they meet, or "".


class Wanted(NamedTuple):
    quantity: int = 1
    sku: str = ""  # As `sku_key` spells it.
    reference: str = ""


class NotEligible(Problem):
    def __init__(self, requirement: str) -> None:
        """`requirement` is the sale's, as Redis has it. It is empty for a blocked buyer."""
        detail = "This is a presale, and your token does not qualify." if requirement else ""
        super().__init__(Code.NOT_ELIGIBLE, detail)
        self.requirement = requirement


def refusal(answer: bytes, detail: str = "") -> Problem:
    """The Problem for a script's answer: a code, then perhaps a required claim or milliseconds."""
    code, _, more = answer.decode().partition(" ")
    if code == Code.NOT_ELIGIBLE:
        return NotEligible(more)
    if code == "unknown_sku":
        return invalid("sku", "Give the SKU of one of this sale's variants.")
    return Problem(Code(code), detail, retry_after_s=int(more or 0) / 1000)


class Reservations(SaleOperation):
    script = SaleScript("reserve", "turns")
    replicated = True

    def __init__(self, batcher: Batcher, ids: IdGenerator, trigger: Callable[[int], None]) -> None:
        """`trigger` is called with a sale's ID when its new claims need a worker."""
        self.flags = Flags()
        self._batcher = batcher
        self._ids = ids
        self._trigger = trigger
        self._asked: Counter[int] = Counter()  # By sale, in this second.
        self._renewal = _Renewal(self)
        self._options = {
            "order_ids": [],
            "wanted": [],
            "buyers": [""],
            "fields": [""],
            "crowded": True,
            "rate": settings.SECKILL_PURCHASE_RATE,
            "lease_ms": LEASE_MS,
            "max_backlog": settings.SECKILL_MAX_BACKLOG,
            "replicated": settings.SECKILL_REDIS_MIN_REPLICAS > 0,
        }

    def flag(self, sale_id: int, sku: str) -> Flag | None:
        """The flag that is up for this sale or variant, if any."""
        now = time.monotonic()
        flag = self.flags.live(sale_id, sku, now)
        if flag and now >= flag.renew_at:
            # Renewing ahead keeps the crowd from falling through to Redis between two leases.
            flag.renew_at = flag.until
            self._batcher.notify(self._renewal, sale_id, sku)
        return flag

    def tidy(self) -> None:
        """Call it once a second."""
        self.flags.forget_old()
        self._asked.clear()

    def reserve(
        self,
        sale_id: int,
        buyer: str,
        standing: str,
        key: str,
        digest: bytes,
        ticket: int,
        wanted: Wanted,
    ) -> asyncio.Future[tuple[int, bool]]:
        """The order ID and whether it is a replay. It fails with the refusal otherwise."""
        return self._batcher.submit(
            self, sale_id, (key, digest, buyer, (standing, ticket, *wanted))
        )

    def arguments(self, sale_id: int, requests: list[Any]) -> dict[str, object]:
        try:
            order_ids = list(map(str, self._ids.take(len(requests))))
        except IdError as error:
            raise Problem(Code.UNAVAILABLE) from error
        keys, digests, buyers, kinds = zip(*requests, strict=True)
        numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds), 1)}
        self._asked[sale_id] += len(requests)
        return self.asking_for_leases(sale_id, (sku for *_, sku, _ in numbers)) | {
            "crowded": self._asked[sale_id] > CROWD_PER_S,
            "keys": keys,
            "order_ids": order_ids,
            "kinds": list(map(numbers.__getitem__, kinds)),
            "wanted": list(numbers),
            "words": words_of(digests),
            "buyers": [*buyers, ""],
            "fields": [*map(operator.add, map(bytes.hex, digests), buyers), ""],
        }

    def asking_for_leases(self, sale_id: int, skus: Iterable[str]) -> dict[str, object]:
        versions = {sku: self.flags.version(sale_id, sku) for sku in (WHOLE_SALE, *skus)}
        return {**self._options, "flags": versions}

    def answers(self, sale_id: int, reply: Any, sent_at: float) -> list[Any]:
        answers, needs_worker, *lease = reply
        if needs_worker:
            self._trigger(sale_id)
        if lease:
            self.flags.grant(sale_id, sent_at, *lease)
        return [(int(each), False) if each.isdigit() else _other_answer(each) for each in answers]


def _other_answer(answer: bytes) -> tuple[int, bool] | Problem:
    word, _, order_id = answer.partition(b" ")
    return (int(order_id), True) if word == b"replayed" else refusal(answer)


class _Renewal(SaleOperation):
    """A call without purchases, which asks only for the next lease."""

    script = Reservations.script

    def __init__(self, reservations: Reservations) -> None:
        self._reservations = reservations

    def arguments(self, sale_id: int, skus: list[Any]) -> dict[str, object]:
        return self._reservations.asking_for_leases(sale_id, skus)

    def answers(self, sale_id: int, reply: Any, sent_at: float) -> list[Any]:
        return self._reservations.answers(sale_id, reply, sent_at)
