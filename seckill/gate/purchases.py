"""The two routes of a purchase: trying to buy, and asking for the result.

Nearly all of a crowd is refused, so `buy` does the cheapest checks first. While the sale has a
flag, it refuses before it has read the body or the token. The others go on as a batch: their tokens
are checked, Redis decides, and they are answered once PostgreSQL has committed that decision.

The edge brings many purchases in one request. Each takes the same steps, `screen` and `identify`.
"""

import asyncio
import functools
from decimal import Decimal
from typing import Annotated, Any, Literal, Protocol, final

import msgspec
from drf_spectacular.utils import OpenApiParameter
from msgspec import UNSET, Meta, UnsetType
from prometheus_client import Counter

from inventory.common.batches import Batches
from inventory.common.errors import Code, Problem, invalid
from inventory.common.ids import MAX_ID
from inventory.common.money import spellings_of
from inventory.common.order_log import BatchedLog
from inventory.idempotency import MAX_KEY_LENGTH, parse_key
from inventory.live.filters import key_digest
from inventory.live.flags import WHOLE_SALE, Flag
from inventory.live.reserve import Attempt, Decision, NotEligible, Replay, Results, Wanted
from inventory.models import MAX_QUANTITY, sku_key
from orders.lookups import find_outcomes
from seckill.auth.tokens import verify_buyer
from seckill.gate.routing import (
    SALE,
    Name,
    Outcome,
    as_text,
    parse_body,
    route,
)
from seckill.gate.runtime import Runtime
from seckill.gate.tickets import read_ticket
from seckill.http.bodies import MAX_BODY_BYTES
from seckill.http.messages import (
    JSON,
    Answer,
    Request,
    SendAnswer,
    json_answer,
    problem_answer,
)
from seckill.monitoring.answer_counts import FROM_FLAG

MAX_REMEMBERED_BODY = 120
REFUSALS = {
    code: Answer(code.status, answer.headers, answer.body, FROM_FLAG + code)
    for code in (Code.SOLD_OUT, Code.NOT_STARTED, Code.PAUSED, Code.ENDED)
    for answer in [problem_answer(Problem(code))]
}
_ACCEPTED = JSON + b"location: /api/v1/sales/%d/purchases/%d\r\n"  # No cache keeps a POST's answer.
_REPLAYED = _ACCEPTED + b"idempotent-replayed: true\r\n"
_QUEUED = b'{"order_id":"%d","state":"queued"}'
_FALSE_POSITIVES = Counter("seckill_bloom_false_positives", "Losers that the filter sent to Redis")


_KEY = OpenApiParameter(
    "Idempotency-Key",
    {"type": "string", "minLength": 1, "maxLength": MAX_KEY_LENGTH},
    OpenApiParameter.HEADER,
    required=True,
)
_TICKET = OpenApiParameter("ticket", str, description="Part of a `purchase_url`.")


class Choice(msgspec.Struct):
    quantity: Annotated[int, Meta(ge=1, le=MAX_QUANTITY)] = 1
    sku: Annotated[Name, Meta(description="Needed if the sale has several variants.")] = None
    reference: Annotated[Name, Meta(description="The shop's own text, kept on the order.")] = None

    def wanted(self) -> Wanted:
        return Wanted(self.quantity, sku_key(as_text(self.sku)), as_text(self.reference))


class PurchaseRequest(Choice):
    price: Annotated[Decimal | None, Meta(description="Buy only if a unit costs this.")] = None
    currency: Annotated[Name, Meta(description="Buy only if the price is in this.")] = None

    def wanted(self) -> Wanted:
        if self.price is not None and not self.price.is_finite():
            raise invalid("price", "It must be a number.")
        price = "" if self.price is None else str(self.price)
        code = as_text(self.currency).strip().upper()
        currency = spellings_of(code) if code else ()
        return Choice.wanted(self)._replace(price=price, currency=currency)


class PurchaseResult(msgspec.Struct):
    order_id: str
    state: Literal["queued", "ordered", "failed"]
    code: str | UnsetType = UNSET


class Caller(Protocol):
    """This is all that a winner needs of a request."""

    id: bytes
    started: float

    @property
    def reply(self) -> SendAnswer: ...

    def whole(self) -> Request: ...


@final
class Purchase(Attempt):
    caller: Caller
    flag: Flag | None  # This flag was up, and its filter let the key through.


class PurchaseRoutes:
    def __init__(self, runtime: Runtime) -> None:
        runtime.purchases = self
        self._reservations = runtime.reservations
        self._reservations.on_decided = self._answer_batch
        self._flag, self._resume = self._reservations.flag, runtime.gate.resume
        self._counts = runtime.answer_counts
        self._eligibility = runtime.eligibility
        self._arrived: list[Purchase] = []
        self._note = BatchedLog().note
        self._results = Results(runtime.batcher, runtime.pusher, runtime.trigger.fire)
        self._find_outcome = Batches(runtime.reading, find_outcomes).ask

    @route(
        "POST",
        f"{SALE}/purchases",
        "purchases",
        operation_id="purchases_create",
        parameters=[_KEY, _TICKET],
        request=PurchaseRequest,
        responses={202: PurchaseResult},
    )
    def buy(self, request: Request, sale_id: int) -> Outcome:
        """Try to buy. After a 503 or no answer, retry with the same key."""
        headers, body = request.headers, None if request.has_more else bytes(request.received)
        key, content_type = headers.get(b"idempotency-key", b""), headers.get(b"content-type", b"")
        try:
            screened = self.screen(request, sale_id, key, content_type, body)
        except Problem:
            verify_buyer(request.authorization)  # A stranger hears 401 before any other fault.
            raise
        if type(screened) is not Purchase:
            return screened or self._buy_after_the_body(request, sale_id)
        if not self._arrived:
            asyncio.get_running_loop().call_soon(self._identify_all)
        self._arrived.append(screened)
        return None

    def screen(
        self, caller: Caller, sale_id: int, key_sent: bytes, content_type: bytes, body: bytes | None
    ) -> Purchase | Answer | None:
        """Returns a flag's refusal, or the attempt, or None if that takes a body which it lacks."""
        key = parse_key(key_sent)
        digest = key_digest(key)
        flag = self._flag(sale_id, WHOLE_SALE)
        if flag and digest not in flag.winners:
            return REFUSALS[flag.code]
        if body is None or len(body) > MAX_BODY_BYTES:
            return None
        wanted = read_wanted(body, content_type)
        if wanted.sku and not flag:
            flag = self._flag(sale_id, wanted.sku)
            if flag and digest not in flag.winners:
                return REFUSALS[flag.code]
        return Purchase(sale_id, "", key, digest, "", "", wanted, caller, flag)

    def identify(self, attempt: Purchase, target: bytes, authorization: bytes) -> bool:
        """Adds who asks. Returns whether the attempt goes on to Redis, and answers it if not."""
        try:
            buyer = attempt.buyer = verify_buyer(authorization)
            attempt.eligibility = self._eligibility.of_buyer(attempt.sale_id, buyer, authorization)
            attempt.ticket = read_ticket(target, attempt.sale_id, buyer)
        except Exception as error:
            self._resume(attempt.caller.whole(), _raise, error)
            return False
        return True

    @route(
        "GET",
        SALE + "/purchases/{order_id}",
        "result",
        operation_id="purchases_retrieve",
        responses=PurchaseResult,
    )
    async def result(self, request: Request, sale_id: int, order_id: int) -> Answer:
        """The present state of an accepted purchase."""
        buyer = verify_buyer(request.authorization)
        state: Any = order_id <= MAX_ID and await self._find_outcome((sale_id, buyer, order_id))
        if not state:
            if not await self._results.has_won(sale_id, buyer=buyer, order_id=order_id):
                raise Problem(Code.NOT_FOUND, "You have no such purchase in this sale.")
            state = "queued"
        if state in ("queued", "ordered"):
            return json_answer(200, PurchaseResult(str(order_id), state))
        return json_answer(200, PurchaseResult(str(order_id), "failed", state))

    async def _buy_after_the_body(self, request: Request, sale_id: int) -> Outcome:
        await request.body()
        return self.buy(request, sale_id)

    def _identify_all(self) -> None:
        """Checks the tokens of one turn of the loop together, which keeps that code in the cache.

        The benchmark shows a sixth more purchases than with a check between every two reads.
        """
        arrived, self._arrived, attempts = self._arrived, [], []
        for each in arrived:
            request: Any = each.caller
            if self.identify(each, request.target, request.headers.get(b"authorization", b"")):
                attempts.append(each)
        self._reservations.reserve(attempts)

    def _answer_batch(self, attempts: list[Purchase], decisions: list[Decision]) -> None:
        """Winners are answered in one loop. The benchmark shows the cost of a callback for each."""
        winners, order_ids = [], []
        for attempt, decision in zip(attempts, decisions, strict=True):
            if type(decision) is int:
                headers = _ACCEPTED % (attempt.sale_id, decision)
                attempt.caller.reply(Answer(202, headers, _QUEUED % decision))
                winners.append(attempt)
                order_ids.append(decision)
            else:
                request = attempt.caller.whole()
                self._resume(request, self._answer_other, request, attempt, decision)
        if winners:
            times = [(each.sale_id, each.caller.started) for each in winners]
            self._counts.count_all("purchases", "accepted", times)
            self._note("purchase.accepted", order_ids, [each.caller.id for each in winners])

    def _answer_other(
        self, request: Request, attempt: Purchase, decision: Replay | Exception
    ) -> Outcome:
        sale_id, flag = attempt.sale_id, attempt.flag
        if isinstance(decision, Replay):
            order_id = decision.order_id
            self._note("purchase.replayed", [order_id], [request.id])
            return Answer(202, _REPLAYED % (sale_id, order_id), _QUEUED % order_id, "replayed")
        if isinstance(decision, NotEligible):
            self._eligibility.learn(sale_id, decision)
            eligibility = self._eligibility.of_buyer(sale_id, attempt.buyer, request.authorization)
            if eligibility != attempt.eligibility:
                return self.buy(request, sale_id)
        elif flag and isinstance(decision, Problem) and decision.code is flag.code:
            _FALSE_POSITIVES.inc()
        raise decision


def _raise(error: Exception) -> None:
    raise error


def read_wanted(body: bytes, content_type: bytes) -> Wanted:
    read = _remembered_wanted if len(body) <= MAX_REMEMBERED_BODY else _read_wanted
    return read(body, content_type[:200])


def _read_wanted(content: bytes, content_type: bytes) -> Wanted:
    return parse_body(content, content_type, PurchaseRequest).wanted()


_remembered_wanted = functools.lru_cache(1024)(_read_wanted)  # A crowd sends only a few bodies.
