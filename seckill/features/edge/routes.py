"""The route on which nginx borrows a flag, so that it can refuse a crowd by itself.

nginx is lent all that a refusal needs: the answer, for how long it is true, and the filter of
winning keys. It knows no rule of its own. With each question it reports how many it has refused
since the last one. deploy/edge/seckill_edge.lua is the other side.
"""

import contextlib
import hmac
import time
from typing import Annotated

import msgspec
from django.conf import settings

from inventory.common.errors import Code, Problem
from inventory.live import SaleMissing
from inventory.live.filters import HASHES
from inventory.live.flags import WHOLE_SALE, Flag
from seckill.gate.purchases import REFUSALS
from seckill.gate.routing import route
from seckill.gate.runtime import Runtime
from seckill.http.messages import NO_STORE, Answer, Request

_HEADERS = b"content-type: application/octet-stream\r\n" + NO_STORE
_NO_FLAG = Answer(200, _HEADERS, b"")


class _Question(msgspec.Struct):
    refused: dict[Code, Annotated[int, msgspec.Meta(ge=0, le=10**7)]]
    wants_flag: bool
    version: str = ""  # The version of the filter that nginx has.


class EdgeRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._reservations, self._counts = runtime.reservations, runtime.answer_counts
        self._headers = runtime.headers

    @route("POST", "/_edge/sales/{id}", "/_edge")
    async def lend(self, request: Request, sale_id: int) -> Answer:
        secret = settings.SECKILL_EDGE_SECRET
        if not (secret and hmac.compare_digest(request.authorization, f"Edge {secret}".encode())):
            raise Problem(Code.NOT_FOUND)
        try:
            question = msgspec.json.decode(await request.body(), type=_Question)
        except ValueError as error:
            raise Problem(Code.INVALID_REQUEST, str(error)) from error
        for code, count in question.refused.items():
            self._counts.count_at_the_edge(sale_id, code.value, count)
        if not question.wants_flag:
            return _NO_FLAG
        # After an error, nginx would report the same refusals again.
        with contextlib.suppress(Problem, SaleMissing):
            await self._reservations.renew(sale_id, WHOLE_SALE)
        flag = self._reservations.flag(sale_id, WHOLE_SALE)
        return Answer(200, _HEADERS, self._lent(flag, question.version)) if flag else _NO_FLAG

    def _lent(self, flag: Flag, known_version: str) -> bytes:
        refusal = REFUSALS[flag.code]
        own = refusal.headers + b"content-length: %d\r\n" % len(refusal.body)
        description = {
            "code": flag.code,
            "lasts_ms": int(1000 * (flag.until - time.monotonic())),
            "status": refusal.status,
            "headers": {
                origin: _names_and_values(own + common)
                for origin, common in self._headers.by_origin().items()
            },
            "body": refusal.body.decode(),
            "version": flag.version,
            "bits": flag.winners.bits,
            "hashes": HASHES,
        }
        bitmap = b"" if flag.version == known_version else flag.winners.bitmap
        return msgspec.json.encode(description) + b"\n" + bitmap


def _names_and_values(lines: bytes) -> list[str | bool]:
    """Where any origin is allowed, `false` tells nginx to repeat the request's own."""
    parts = (part for line in lines.decode().splitlines() for part in line.split(": ", 1))
    return [part != "*" and part for part in parts]


ROUTES = [EdgeRoutes]
