"""nginx borrows a flag here, so that it can refuse a crowd by itself.

nginx is lent all that a refusal needs: the answer, for how long it is true, and the filter of
winning keys. It knows no rule of its own. With each question it reports how many it has refused
since the last one, and names the kinds of purchase that were refused most. If the whole sale has no
flag, it is lent one for those kinds that ask for a variant which is gone.
"""

import asyncio
import contextlib
import time
from typing import Annotated

import msgspec

from inventory.common.errors import Code, Problem
from inventory.live import SaleMissing
from inventory.live.flags import WHOLE_SALE, Flag
from seckill.gate.purchases import REFUSALS, read_wanted
from seckill.gate.runtime import Runtime

_ANY_ORIGIN = b"access-control-allow-origin: *\r\n"  # nginx writes this line for each request.


class _Question(msgspec.Struct):
    refused: dict[Code, Annotated[int, msgspec.Meta(ge=0, le=10**7)]]
    wants_flag: bool
    version: str = ""  # The version of the filter that nginx has.
    kinds: list[bytes] = []  # Each is a content type, a line feed and a body.


class Lender:
    def __init__(self, runtime: Runtime) -> None:
        self._reservations, self._counts = runtime.reservations, runtime.answer_counts
        self._headers = runtime.headers

    async def answer(self, sale_id: int, body: bytes) -> bytes:
        """Returns a line of JSON and then the filter, or nothing if there is no flag."""
        try:
            question = msgspec.json.decode(body, type=_Question)
        except ValueError as error:
            raise Problem(Code.INVALID_REQUEST, str(error)) from error
        for code, count in question.refused.items():
            self._counts.count_at_the_edge(sale_id, code.value, count)
        if not question.wants_flag:
            return b""
        skus, reservations = _skus_of(question.kinds), self._reservations
        # After an error, nginx would report the same refusals again.
        with contextlib.suppress(Problem, SaleMissing):
            wanted = {WHOLE_SALE, *skus.values()}
            await asyncio.gather(*(reservations.renew(sale_id, sku) for sku in wanted))
        if flag := reservations.flag(sale_id, WHOLE_SALE):
            return self._lent(flag, question.version)
        flags = {kind: its for kind in skus if (its := reservations.flag(sale_id, skus[kind]))}
        if not flags:
            return b""
        flag = max(flags.values(), key=lambda each: each.until)
        # One lease gives equal flags. A variant with an older one may have units again by now.
        return self._lent(flag, question.version, [kind for kind in flags if flags[kind] == flag])

    def _lent(self, flag: Flag, known_version: str, kinds: list[bytes] | None = None) -> bytes:
        refusal, by_origin = REFUSALS[flag.code], self._headers.by_origin()
        own = refusal.headers + b"content-length: %d\r\n" % len(refusal.body)
        description = {
            "code": flag.code,
            "kinds": kinds or False,
            "lasts_ms": int(1000 * (flag.until - time.monotonic())),
            "status": refusal.status,
            "headers": {
                origin: (own + common.replace(_ANY_ORIGIN, b"") + b"\r\n").decode()
                for origin, common in by_origin.items()
            },
            "has_origins": len(by_origin) > 1,
            "body": refusal.body.decode(),
            "version": flag.version,
            "bits": flag.winners.bits,
        }
        bitmap = b"" if flag.version == known_version else flag.winners.bitmap
        return msgspec.json.encode(description) + b"\n" + bitmap


def _skus_of(kinds: list[bytes]) -> dict[bytes, str]:
    skus = {}
    for kind in kinds:
        content_type, _, body = kind.partition(b"\n")
        with contextlib.suppress(Problem):
            skus[kind] = read_wanted(body, content_type).sku
    return skus
