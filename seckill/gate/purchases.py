"""The two routes of a purchase: trying to buy, and asking for the result."""

import functools
from typing import Any

from django.conf import settings
from prometheus_client import Counter

from inventory.common.errors import Code, Problem, invalid
from inventory.common.idempotency import parse_key
from inventory.common.text import is_storable
from inventory.live.flags import WHOLE_SALE, key_digest
from inventory.live.reserve import Wanted
from inventory.live.results import Results
from inventory.models import MAX_NAME_LENGTH, MAX_QUANTITY, sku_key
from seckill.gate.answer_counts import FROM_FLAG
from seckill.gate.http import (
    PRIVATE_JSON,
    Answer,
    Request,
    json_answer,
    json_object,
    problem_answer,
)
from seckill.gate.runtime import Runtime
from seckill.gate.tickets import read_ticket
from seckill.slips import slips

_FROM_FLAG = {
    code: Answer(code.status, answer.headers, answer.body, FROM_FLAG + code)
    for code in (Code.SOLD_OUT, Code.NOT_STARTED, Code.PAUSED, Code.ENDED)
    for answer in [problem_answer(Problem(code))]
}
_ONE, _FIELDS = Wanted(), frozenset(Wanted._fields)
_RESULT_PATH = b"/api/v1/sales/%d/purchases/%b"
_ACCEPTED = PRIVATE_JSON + b"location: " + _RESULT_PATH + b"\r\n"
_REPLAYED = _ACCEPTED + b"idempotent-replayed: true\r\n"
MAX_REMEMBERED_BODY = 80
_FALSE_POSITIVES = Counter("seckill_bloom_false_positives", "Losers that the filter sent to Redis")


class PurchaseRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._reservations = runtime.reservations
        self._flag = runtime.reservations.flag
        self._ask = runtime.eligibility.ask
        self._results = Results(runtime.batcher)
        commits_first = settings.SECKILL_DURABILITY == "postgres"
        self._reserve: Any = (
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
        flag = self._flag(sale_id, WHOLE_SALE)
        if flag and digest not in flag.winners:
            return _FROM_FLAG[flag.code]
        try:
            body = await request.body()
            read = _remembered_wanted if len(body) <= MAX_REMEMBERED_BODY else _read_wanted
            wanted = read(body, request.headers.get(b"content-type", b"")[:200])
        except Problem:
            request.buyer()
            raise
        if wanted.sku and not flag:
            flag = self._flag(sale_id, wanted.sku)
            if flag and digest not in flag.winners:
                return _FROM_FLAG[flag.code]
        buyer = request.buyer()
        ticket = read_ticket(request.target, sale_id, buyer)
        try:
            order_id, replayed = await self._ask(
                self._reserve, request, buyer, key, digest, ticket, wanted
            )
        except Problem as problem:
            if flag and problem.code is flag.code:
                _FALSE_POSITIVES.inc()
            raise
        body = b'{"order_id":"%b","state":"%b"}' % (order_id, self._accepted_state)
        if replayed:
            return Answer(202, _REPLAYED % (sale_id, order_id), body, "replayed")
        return Answer(202, _ACCEPTED % (sale_id, order_id), body, "accepted")

    async def _reserve_and_await_order(
        self, sale_id: int, buyer: str, standing: str, *purchase: Any
    ) -> tuple[bytes, bool]:
        order_id, replayed = await self._reservations.reserve(sale_id, buyer, standing, *purchase)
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


def _read_wanted(content: bytes, content_type: bytes) -> Wanted:
    body = json_object(content, content_type)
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


_remembered_wanted = functools.lru_cache(1024)(_read_wanted)  # A crowd sends a few bodies.


def _text(body: dict, name: str) -> str:
    value = body.get(name)
    if value is None:
        return ""
    text = str(value) if type(value) is int else value
    if not isinstance(text, str) or len(text) > MAX_NAME_LENGTH or not is_storable(text):
        raise invalid(name, f"It must be text of at most {MAX_NAME_LENGTH} characters.")
    return text
