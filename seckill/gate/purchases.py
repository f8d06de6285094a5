"""The two routes of a purchase: trying to buy, and asking for the result."""

from typing import Any

from django.conf import settings
from prometheus_client import Counter

from inventory.common.errors import Code, Problem, invalid
from inventory.common.idempotency import parse_key
from inventory.common.text import is_storable
from inventory.live.reserve import Wanted
from inventory.live.results import Results
from inventory.live.sold_out import WHOLE_SALE, key_digest
from inventory.models import MAX_NAME_LENGTH, MAX_QUANTITY, sku_key
from seckill.gate.answer_counts import FLAG_HIT
from seckill.gate.http import JSON, NO_STORE, Answer, Request, json_answer, problem_answer
from seckill.gate.runtime import Runtime
from seckill.gate.tickets import read_ticket
from seckill.slips import slips

_FROM_FLAG = problem_answer(Problem(Code.SOLD_OUT))._replace(outcome=FLAG_HIT)
_ONE, _FIELDS = Wanted(), frozenset(Wanted._fields)
_RESULT_PATH = b"/api/v1/sales/%d/purchases/%s"
_REPLAYED = (b"idempotent-replayed", b"true")
_FALSE_POSITIVES = Counter("seckill_bloom_false_positives", "Losers that the filter sent to Redis")


class PurchaseRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._reservations = runtime.reservations
        self._ask = runtime.eligibility.ask
        self._results = Results(runtime.batcher)
        commits_first = settings.SECKILL_DURABILITY == "postgres"
        self._reserve = (
            self._reserve_and_await_order if commits_first else self._reservations.reserve
        )
        self._accepted_state = b"ordered" if commits_first else b"queued"

    async def buy(self, request: Request) -> Answer:
        sale_id = request.sale_id
        try:
            key = parse_key(request.headers.get(b"idempotency-key", b""))
        except Problem:
            request.buyer()  # A stranger hears 401 first.
            raise
        digest = key_digest(key)
        never_won = self._reservations.never_won(sale_id, WHOLE_SALE, digest)
        if never_won:
            return _FROM_FLAG
        try:
            wanted = _read_wanted(await request.json())
        except Problem:
            request.buyer()
            raise
        if wanted.sku and never_won is None:
            never_won = self._reservations.never_won(sale_id, wanted.sku, digest)
            if never_won:
                return _FROM_FLAG
        buyer = request.buyer()
        ticket = read_ticket(request.scope["query_string"], sale_id, buyer)
        try:
            order_id, replayed = await self._ask(
                self._reserve, request, buyer, key=key, digest=digest, ticket=ticket, wanted=wanted
            )
        except Problem as problem:
            if never_won is False and problem.code is Code.SOLD_OUT:
                _FALSE_POSITIVES.inc()
            raise
        location = (b"location", _RESULT_PATH % (sale_id, order_id))
        body = b'{"order_id":"%s","state":"%s"}' % (order_id, self._accepted_state)
        if replayed:
            return Answer(202, [JSON, NO_STORE, location, _REPLAYED], body, "replayed")
        return Answer(202, [JSON, NO_STORE, location], body, "accepted")

    async def _reserve_and_await_order(
        self, sale_id: int, buyer: str, standing: str, **purchase: Any
    ) -> tuple[bytes, bool]:
        order_id, replayed = await self._reservations.reserve(sale_id, buyer, standing, **purchase)
        which = {"buyer": buyer, "order_id": order_id.decode()}
        # A replay's order is usually there already, and need not wait behind newer claims.
        state = await self._results.read(sale_id, **which) if replayed else None
        if state in (None, "queued"):
            state = await self._results.settled(sale_id, **which)
        if state == "duplicate":
            # Redis had forgotten this key's first order. Once it is rebuilt, a retry gets that.
            raise Problem(Code.UNAVAILABLE)
        if state != "ordered":
            result = {"Location": (_RESULT_PATH % (sale_id, order_id)).decode()}
            raise Problem(Code(state), "This key is used up. Try a new one.", headers=result)
        return order_id, replayed

    async def result(self, request: Request) -> Answer:
        buyer = request.buyer()
        state = await self._results.read(request.sale_id, buyer=buyer, order_id=request.order_id)
        if state is None:
            raise Problem(Code.NOT_FOUND, "You have no such purchase in this sale.")
        document = {"order_id": request.order_id, "state": state}
        if state not in ("queued", "ordered"):
            document |= {"state": "failed", "code": state}
        return json_answer(200, document)


def _read_wanted(body: dict) -> Wanted:
    if not body:
        return _ONE
    if not body.keys() <= _FIELDS:
        for name, (message,) in slips(body, _FIELDS).items():
            raise invalid(name, message)
    quantity = body.get("quantity", 1)
    if type(quantity) is not int or not 1 <= quantity <= MAX_QUANTITY:
        detail = f"quantity must be a JSON integer from 1 to {MAX_QUANTITY}."
        raise Problem(Code.INVALID_REQUEST, detail)
    return Wanted(quantity, sku_key(_text(body, "sku")), _text(body, "reference"))


def _text(body: dict, name: str) -> str:
    value = body.get(name)
    if value is None:
        return ""
    text = str(value) if type(value) is int else value
    if not isinstance(text, str) or len(text) > MAX_NAME_LENGTH or not is_storable(text):
        raise invalid(name, f"It must be text of at most {MAX_NAME_LENGTH} characters.")
    return text
