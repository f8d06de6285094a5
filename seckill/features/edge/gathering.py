"""nginx sends the purchases that arrive together as one call. This module takes that apart.

Each purchase becomes a request again, and goes through the gate as if it had come alone. So there
is one path for a purchase, and its answer is the same on both ways in.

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
from collections.abc import AsyncGenerator
from functools import partial

from inventory.common.errors import Code, Problem
from seckill.gate.runtime import Runtime
from seckill.http.messages import Answer, Client, Request

FIELDS = 6
PART_EVERY_S = 0.05
_ALONE = Answer(0, b"", b"")  # This tells nginx to pass the purchase on by itself.
_ANSWER = b"%d %03d%b%bx-request-id: %b\r\ncontent-length: %d\r\n\r\n%b\0"
_is_plain_target = re.compile(rb"/api/v1/sales/[0-9]{1,9}/purchases/?(\?[!-\"$-~]*)?").fullmatch
# HTTP's parser refuses or trims these in a header, and only it should have to know how.
_CONTROLS = bytes([*range(1, 10), *range(11, 32), 127])


class Gathering:
    def __init__(self, runtime: Runtime, client: Client, body: bytes, count: int) -> None:
        fields = body.split(b"\0")
        if fields.pop() or len(fields) != FIELDS * count:
            raise Problem(Code.INVALID_REQUEST, f"These are not {count} purchases.")
        self._common_headers = runtime.headers.lines
        self._requests = _requests_of(fields, client)
        self._ready: list[tuple[int, Answer]] = []
        self._unsent = count
        self._is_complete = asyncio.get_running_loop().create_future()
        odd_targets = {each for each in set(fields[::FIELDS]) if not _is_plain_target(each)}
        is_any_odd = odd_targets or _has_controls(body)
        ask, reply = runtime.gate.answer, self._reply
        for number, request in enumerate(self._requests, 1):
            if is_any_odd and _is_odd(request, odd_targets):
                reply(number, _ALONE)
            elif answer := ask(request, partial(reply, number)):
                reply(number, answer)

    @property
    def is_over(self) -> bool:
        return not self._unsent

    async def parts(self) -> AsyncGenerator[bytes]:
        while self._unsent:
            await asyncio.wait([self._is_complete], timeout=PART_EVERY_S)
            if self._ready:
                yield self._next_part()

    def _reply(self, number: int, answer: Answer) -> None:
        self._ready.append((number, answer))
        if len(self._ready) == self._unsent:
            self._is_complete.set_result(None)

    def _next_part(self) -> bytes:
        ready, requests, common = self._ready, self._requests, self._common_headers
        part = b"".join(
            [
                _ANSWER
                % (n, its.status, its.headers, common(asked), asked.id, len(its.body), its.body)
                for n, its in ready
                for asked in [requests[n - 1]]
            ]
        )
        self._ready, self._unsent = [], self._unsent - len(ready)
        if self.is_over:
            self._requests = []  # They refer to this object, and a cycle would wait for collection.
        return b"%d\n%b" % (len(part), part)


def _requests_of(fields: list[bytes], client: Client) -> list[Request]:
    requests = []
    for target, token, key, given_id, origin, kind in zip(*[iter(fields)] * FIELDS, strict=True):
        content_type, _, body = kind.partition(b"\n")
        headers = {b"authorization": token, b"idempotency-key": key, b"content-type": content_type}
        if given_id:
            headers[b"x-request-id"] = given_id
        if origin:
            headers[b"origin"] = origin
        requests.append(Request(b"POST", target, headers, client, bytearray(body), False))
    return requests


def _has_controls(text: bytes) -> bool:
    return any(map(text.__contains__, _CONTROLS))


def _is_odd(request: Request, odd_targets: set[bytes]) -> bool:
    return request.target in odd_targets or _has_controls(b"".join(request.headers.values()))
