"""nginx sends the purchases that arrive together as one call. This module takes that apart.

Each purchase takes the same steps as one that has come alone, so its answer is the same. A winner
needs no request of its own for them, and the benchmark shows the cost of one. Any other purchase
becomes a request again, and the gate answers that.

NUL ends each field of a call. Each purchase has six: its target, Authorization, Idempotency-Key,
X-Request-ID, Origin, and its kind, which is its Content-Type, a line feed and its body. nginx
gathers nothing with a NUL in it, and the call's path says how many purchases there are. So nothing
that a buyer sends can pass for another field.

The answers go back in parts, so that one which is slow keeps no other waiting. A part is a line
with its length, and then for each answer: the purchase's number from 1, a space, the status in
three digits, the header lines, an empty line, the body, and NUL. A body is JSON, which has no NUL.
"""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, Iterator
from functools import cached_property

import msgspec

from inventory.common.errors import Code, Problem
from seckill.gate.purchases import Purchase
from seckill.gate.runtime import Runtime
from seckill.http.messages import Answer, Client, Request
from seckill.http.request_ids import id_for, new_id

FIELDS = 6
PART_EVERY_S = 0.05
_ALONE = Answer(0, b"", b"")  # This tells nginx to pass the purchase on by itself.
_ANSWER = b"%d %03d%b%bx-request-id: %b\r\ncontent-length: %d\r\n\r\n%b\0"
_plain_target = re.compile(rb"/api/v1/sales/([0-9]{1,9})/purchases/?(\?[!-\"$-~]*)?").fullmatch
# HTTP's parser refuses or trims these in a header, and only it should have to know how.
_CONTROLS = bytes([*range(1, 10), *range(11, 32), 127])


class _Caller(msgspec.Struct, gc=False):
    """This stands in for the request of one purchase. Its gathering does not refer to it."""

    gathering: "Gathering"
    number: int
    id: bytes
    started: float
    common_headers: bytes

    def reply(self, answer: Answer) -> None:
        status, own, body, gathering = answer.status, answer.headers, answer.body, self.gathering
        gathering.ready.append(
            _ANSWER % (self.number, status, own, self.common_headers, self.id, len(body), body)
        )
        if len(gathering.ready) == gathering.unsent:
            gathering.is_complete.set_result(None)

    def whole(self) -> Request:
        request = self.gathering.request(self.number)
        request.id, request.started, request.reply = self.id, self.started, self.reply
        return request


class Gathering:
    def __init__(self, runtime: Runtime, client: Client, body: bytes, count: int) -> None:
        fields = body.split(b"\0")
        if fields.pop() or len(fields) != FIELDS * count:
            raise Problem(Code.INVALID_REQUEST, f"These are not {count} purchases.")
        self._runtime, self._client, self._body = runtime, client, body
        self.ready: list[bytes] = []
        self.unsent = count
        self.is_complete = asyncio.get_running_loop().create_future()
        runtime.reservations.reserve(self._attempts(fields))

    @property
    def is_over(self) -> bool:
        return not self.unsent

    async def parts(self) -> AsyncGenerator[bytes]:
        while self.unsent:
            await asyncio.wait([self.is_complete], timeout=PART_EVERY_S)
            if self.ready:
                part = b"".join(self.ready)
                self.ready, self.unsent = [], self.unsent - len(self.ready)
                yield b"%d\n%b" % (len(part), part)

    def request(self, number: int) -> Request:
        target, token, key, given_id, origin, kind = self._rows[number - 1]
        content_type, _, body = kind.partition(b"\n")
        headers = {b"authorization": token, b"idempotency-key": key, b"content-type": content_type}
        if given_id:
            headers[b"x-request-id"] = given_id
        if origin:
            headers[b"origin"] = origin
        return Request(b"POST", target, headers, self._client, bytearray(body), False)

    @cached_property
    def _rows(self) -> list[tuple[bytes, ...]]:
        return list(_rows_of(self._body.split(b"\0")[:-1]))

    def _attempts(self, fields: list[bytes]) -> list[Purchase]:
        """Returns the purchases that go on to Redis, and sees to the answers of the others."""
        screen, identify = self._runtime.purchases.screen, self._runtime.purchases.identify
        targets = filter(None, map(_plain_target, set(fields[::FIELDS])))
        sales = {found[0]: int(found[1]) for found in targets}
        common = {each: self._runtime.headers.of_a_purchase(each) for each in {*fields[4::FIELDS]}}
        kinds = {each: each.partition(b"\n") for each in {*fields[5::FIELDS]}}
        may_be_odd, started, attempts = _has_controls(self._body), time.monotonic(), []
        for number, (target, token, key, given_id, origin, kind) in enumerate(_rows_of(fields), 1):
            content_type, _, body = kinds[kind]
            request_id = id_for(given_id) if given_id else new_id()
            caller = _Caller(self, number, request_id, started, common[origin])
            is_odd = may_be_odd and _has_controls(token + key + given_id + origin + content_type)
            if is_odd or target not in sales:
                caller.reply(_ALONE)
                continue
            try:
                attempt = screen(caller, sales[target], key, content_type, body)
            except Exception:  # The gate meets the same error, and knows what to answer.
                attempt = None
            if type(attempt) is not Purchase:
                self._leave_to_the_gate(caller)
            elif identify(attempt, target, token):
                attempts.append(attempt)
        return attempts

    def _leave_to_the_gate(self, caller: _Caller) -> None:
        request = caller.whole()
        answer = self._runtime.gate.answer(request, caller.reply)
        caller.id, caller.common_headers = request.id, self._runtime.headers.lines(request)
        if answer:
            caller.reply(answer)


def _rows_of(fields: list[bytes]) -> Iterator[tuple[bytes, ...]]:
    return zip(*[iter(fields)] * FIELDS, strict=True)


def _has_controls(text: bytes) -> bool:
    return any(map(text.__contains__, _CONTROLS))
