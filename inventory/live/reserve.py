"""This module packs a batch of purchases for reserve.lua, and reads Redis's decisions.

A batch is for one chain, so the sales of a campaign share theirs. Each request gets its order ID
just before its batch leaves. The same call may bring back a lease, which becomes a flag.
"""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec
from django.conf import settings

from idgen import IdError, IdGenerator
from inventory.common.errors import Code, LimitReached, Problem, invalid
from inventory.journal.backlog import begin_claims
from inventory.journal.chains import gate_chains
from inventory.journal.links import Position
from inventory.journal.pusher import Pusher
from inventory.live import SaleMissing
from inventory.live.chain import ChainedOperation
from inventory.live.filters import DIGEST_BYTES
from inventory.live.flags import LEASE_MS, Flag, Flags, Lease
from inventory.live.keys import SaleScript
from inventory.redis.batcher import Batch, Batcher, Call

# Below this rate a closed sale gets no flag, so that an operator's change needs no wait.
CROWD_PER_S = 10
GOOD_TICKET = "good"  # Any other ticket is named by its refusal's code.
# A buyer's eligibility is this, or the requirement that they meet, or "".
BLOCKED = "blocked"
_WON = ord("W")


class Wanted(NamedTuple):
    quantity: int = 1
    sku: str = ""  # It is spelled as `sku_key` spells it.
    reference: str = ""
    # A purchase may name what its buyer was shown. It is then refused at any other.
    price: str = ""
    currency: tuple[str, ...] = ()  # Each of its spellings.


class Attempt(msgspec.Struct):
    """One request to buy."""

    sale_id: int
    buyer: str
    key: str
    digest: bytes  # The digest of the key.
    eligibility: str
    ticket: str
    wanted: Wanted


class Replay(NamedTuple):
    order_id: int


Decision = int | Replay | Exception  # A new winner gets a plain order ID.


class _Kind(msgspec.Struct, frozen=True):
    """All of a request but its buyer and its key. Most requests of a batch are of one kind."""

    eligibility: str
    ticket: str
    quantity: int
    sku: str
    reference: str
    price: str
    currency: tuple[str, ...]


class _Decisions(NamedTuple):
    verdicts: bytes  # One letter for each request, which is W if it has won.
    others: list[bytes]  # Each of the others has "replayed ORDER", "missing", or a refusal.
    leases: list[Any]


class NotEligible(Problem):
    def __init__(self, requirement: str) -> None:
        """`requirement` is the presale's, as Redis spells it. It is empty for a blocked buyer."""
        detail = "This is a presale, and your token does not qualify." if requirement else ""
        super().__init__(Code.NOT_ELIGIBLE, detail)
        self.requirement = requirement


def refusal(answer: bytes, detail: str = "") -> Problem:
    """Reads a script's refusal: a code, and then perhaps a requirement or milliseconds to wait."""
    code, _, more = answer.decode().partition(" ")
    if code == Code.NOT_ELIGIBLE:
        return NotEligible(more)
    if code.endswith(Code.LIMIT_REACHED):
        return LimitReached(of_campaign=code.startswith("campaign"))
    if code == "raffle":
        return Problem(Code.FORBIDDEN, "This sale is a raffle. Send PUT to its /entry instead.")
    if code == "unknown_sku":
        return invalid("sku", "Give the SKU of one of this sale's variants.")
    return Problem(Code(code), detail, retry_after_s=int(more or 0) / 1000)


class Reservations(ChainedOperation):
    script = SaleScript("reserve")
    on_decided: Callable[[list[Any], list[Decision]], None]  # The purchase's route sets it.

    def __init__(
        self,
        batcher: Batcher,
        pusher: Pusher,
        trigger: Callable[..., None],
        ids: IdGenerator,
    ) -> None:
        super().__init__(batcher, pusher, trigger)
        self.flags = Flags()
        self._ids = ids
        self._asked: Counter[int] = Counter()  # Each sale's purchases in this second.
        self._renewal = _Renewal(batcher, pusher, trigger, self)
        self._options = {
            "rate": settings.SECKILL_PURCHASE_RATE,
            "lease_ms": LEASE_MS,
            "max_backlog": settings.SECKILL_MAX_BACKLOG,
        }

    def reserve(self, attempts: list[Any]) -> None:
        """Their decisions go to `on_decided`, a batch at a time."""
        by_chain, chains = defaultdict(list), gate_chains.in_campaigns
        for each in attempts:
            by_chain[chains.get(each.sale_id, each.sale_id)].append(each)
        for chain, together in by_chain.items():
            self._batcher.add_all(self, chain, together)

    def flag(self, sale_id: int, sku: str) -> Flag | None:
        """The flag that is up for this sale or variant, if any."""
        if (sale_id, sku) not in self.flags.known:  # The benchmark shows the cost of the clock.
            return None
        now = time.monotonic()
        flag = self.flags.live(sale_id, sku, now)
        if flag and now >= flag.renew_at:
            # Renewing ahead keeps the crowd from falling through to Redis between two leases.
            flag.renew_at = flag.until
            self._batcher.notify(self._renewal, sale_id, sku)
        return flag

    def renew(self, sale_id: int, sku: str) -> asyncio.Future[None]:
        """Asks for a lease now. Once this is done, `flag` has it, if one was given."""
        return self._batcher.submit(self._renewal, sale_id, sku)

    def tidy(self) -> None:
        """The gate calls this once a second."""
        self.flags.forget_old()
        self._asked.clear()

    def call(self, chain: int, requests: list[Any]) -> Call:
        try:
            order_ids = self._ids.take(len(requests))
        except IdError as error:
            raise Problem(Code.UNAVAILABLE) from error
        buyers, keys = [each.buyer for each in requests], [each.key for each in requests]
        digests = [each.digest for each in requests]
        kinds = [(each.eligibility, each.ticket, each.wanted) for each in requests]
        alike = {kind: number for number, kind in enumerate(dict.fromkeys(kinds), 1)}
        wanted: Any = [_Kind(eligibility, ticket, *rest) for eligibility, ticket, rest in alike]
        sales, asked = _numbers_by_sale(chain, requests), self._asked
        for sale_id, its in sales.items():
            asked[sale_id] += len(its)
        columns = {
            "buyers": buyers,
            "identities": [f"{its.hex()} {pk}" for its, pk in zip(digests, order_ids, strict=True)],
            "kinds": list(map(alike.__getitem__, kinds)),
            "wanted": wanted,
            "skus": [kind.sku for kind in wanted],
            "sales": sales,
            "crowded": {sale_id: True for sale_id in sales if asked[sale_id] > CROWD_PER_S},
        }
        mark = order_ids[0].to_bytes(DIGEST_BYTES)
        claims = begin_claims(zip(map(str, order_ids), buyers, keys, strict=True))
        return self.call_with(chain, columns, [b"".join(digests) + mark, *claims], order_ids)

    def call_with(
        self, target: int, columns: dict[str, Any], blobs: list[bytes], memo: list[int]
    ) -> Call:
        readings = self.flags.readings(columns["sales"].keys())
        # The marks follow the arguments, which are ARGV[1], and the other blobs.
        numbered = enumerate(readings.items(), 2 + len(blobs))
        places = {pk: (its.read, its.seen, n) for n, (pk, its) in numbered}
        named = {**self._options, **columns, "readings": places, **self.chain_arguments(target)}
        return Call(named, (*blobs, *(each.mark for each in readings.values())), memo)

    def sales_of_the_link(self, batch: Batch, reply: Any) -> Iterable[int]:
        verdicts, sales = _Decisions(*reply).verdicts, batch.call.named["sales"]
        if not verdicts.strip(b"W"):
            return sales
        return [pk for pk, its in sales.items() if any(verdicts[n - 1] == _WON for n in its)]

    def answers(self, target: int, reply: Any, call: Call) -> list[Any]:
        decisions = _Decisions(*reply)
        for lease in decisions.leases:
            self.flags.grant(Lease(*lease), asked_at=call.sent_at)
        others = map(_other_answer, decisions.others)
        return [
            order_id if verdict == _WON else next(others)
            for order_id, verdict in zip(call.memo, decisions.verdicts, strict=True)
        ]

    def hand_out(self, batch: Batch, answers: list[Any]) -> None:
        loop = asyncio.get_running_loop()
        loop.call_soon(self.on_decided, batch.requests, answers)


def _numbers_by_sale(chain: int, requests: list[Attempt]) -> dict[int, list[int]]:
    if chain > 0:  # The benchmark shows the cost of the loop.
        return {chain: list(range(1, len(requests) + 1))}
    sales = defaultdict(list)
    for number, each in enumerate(requests, 1):
        sales[each.sale_id].append(number)
    return sales


def _other_answer(answer: bytes) -> Replay | Exception:
    if answer == b"missing":
        return SaleMissing()
    word, _, order_id = answer.partition(b" ")
    return Replay(int(order_id)) if word == b"replayed" else refusal(answer)


class _Renewal(ChainedOperation):
    """A call of the same script without purchases, which asks only for the next lease."""

    script = Reservations.script

    def __init__(
        self,
        batcher: Batcher,
        pusher: Pusher,
        trigger: Callable[..., None],
        reservations: Reservations,
    ) -> None:
        super().__init__(batcher, pusher, trigger)
        self._reservations = reservations

    def may_answer_alone(self, chain: int, position: Position) -> bool:
        """A flag stays up without PostgreSQL, while Redis is where it was last confirmed."""
        head = self._pusher.heads.get(chain)
        return head is not None and head.id == position.id.decode()

    def call(self, sale_id: int, skus: list[Any]) -> Call:
        nobody = {"buyers": [], "wanted": [], "sales": {sale_id: []}}
        columns = {**nobody, "skus": skus, "crowded": {sale_id: True}}
        return self._reservations.call_with(sale_id, columns, [], [])

    def answers(self, sale_id: int, reply: Any, call: Call) -> list[Any]:
        self._reservations.answers(sale_id, reply, call)
        return [None] * len(call.named["skus"])


class Results(ChainedOperation):
    """Asks result.lua whether a buyer has a purchase that is not yet an order."""

    script = SaleScript("result")

    async def has_won(self, sale_id: int, *, buyer: str, order_id: int) -> bool:
        asking = {"buyer": buyer, "order_id": str(order_id)}
        return bool(await self._batcher.submit(self, sale_id, asking))
