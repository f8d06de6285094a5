"""Answers that are the same for everyone: pages, static files and the list of sales.

Django makes each of them. Under a crowd, a process repeats it from memory for a moment. While it
is quiet, every answer is fresh, so whoever has just changed a sale sees that change.
"""

import asyncio
import functools
import gzip
import hashlib
import math
import re
import time
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from typing import Any, NamedTuple

from seckill.http.bridge import DjangoBridge
from seckill.http.messages import Answer, Request
from seckill.http.proxies import scheme_of

CROWD_PER_S = 20
OVERTIME_S = 1  # For how much longer an old copy is given out, while its successor is being made.
MAX_BYTES = 32 * 2**20
MAX_TARGET_BYTES = 1000  # A longer address is not worth keeping.
MIN_COMPRESSED_BYTES = 512
_PASSED_ON = (b"accept", b"authorization", b"host", b"x-forwarded-for", b"x-forwarded-proto")
_REPLACED = (b"etag:", b"vary:")


class _Copy(NamedTuple):
    made_at: float
    etag: bytes
    dated: bytes | None  # Its Last-Modified.
    plain: Answer
    compressed: Answer
    unchanged: Answer

    def answer_for(self, headers: dict[bytes, bytes]) -> Answer:
        if b"if-none-match" in headers:
            if self.etag in headers[b"if-none-match"]:
                return self.unchanged
        elif self.dated and self.dated == headers.get(b"if-modified-since"):
            return self.unchanged
        takes_gzip = _takes_gzip(headers.get(b"accept-encoding", b"")[:200])
        return self.compressed if takes_gzip else self.plain

    @property
    def size(self) -> int:
        return len(self.plain.body) + len(self.compressed.body) + 4096


_Making = Awaitable[_Copy | Answer]


class SharedAnswers:
    def __init__(self, django: DjangoBridge) -> None:
        self._django = django
        self._copies: dict[Hashable, _Copy] = {}
        self._making: dict[Hashable, asyncio.Task[_Copy | Answer]] = {}
        self._bytes = 0
        self._counted_since, self._count, self._crowded_until = 0.0, 0, 0.0

    def answer(
        self, request: Request, target: bytes, language: str, lasts_s: float
    ) -> Answer | Coroutine[Any, Any, Answer]:
        """The answer for `target`. One without a language is a file, the same on every host."""
        if len(target) > MAX_TARGET_BYTES:
            return self._django.answer(request)
        headers, now = request.headers, time.monotonic()
        key = (target, language, headers.get(b"host"), scheme_of(request)) if language else target
        is_quiet = language and not self._is_crowded(now)
        copy = self._copies.get(key)
        age_s = now - copy.made_at if copy else math.inf
        if copy and age_s <= lasts_s and not is_quiet:
            return copy.answer_for(headers)
        make = functools.partial(self._make, key, request, target, language)
        if is_quiet:
            return _answer_when_made(request, make())
        is_mine = key not in self._making
        if is_mine:
            self._making[key] = asyncio.create_task(make())
            self._making[key].add_done_callback(functools.partial(self._forget_making, key))
        if copy and age_s <= lasts_s + OVERTIME_S:
            return copy.answer_for(headers)
        return _answer_when_made(request, self._making[key], None if is_mine else make)

    def _is_crowded(self, now: float) -> bool:
        if now > self._counted_since + 1:
            self._counted_since, self._count = now, 0
        self._count += 1
        if self._count > CROWD_PER_S:
            self._crowded_until = now + 1
        return now < self._crowded_until

    def _forget_making(self, key: Hashable, task: asyncio.Task[_Copy | Answer]) -> None:
        del self._making[key]
        if not task.cancelled():
            task.exception()  # Those who waited for it have it. There may be none.

    async def _make(
        self, key: Hashable, asker: Request, target: bytes, language: str
    ) -> _Copy | Answer:
        headers = {name: asker.headers[name] for name in _PASSED_ON if name in asker.headers}
        headers[b"accept-language"] = language.encode()
        began_at = time.monotonic()
        answer = await self._django.answer(
            Request(b"GET", target, headers, asker.client, has_more=False)
        )
        if answer.rest:
            answer.body += b"".join([piece async for piece in answer.rest])
            answer.rest = None
        if answer.status == 404:
            self._drop(key)
        if answer.status != 200:
            return answer
        copy = await asyncio.to_thread(_copy_of, answer, began_at)
        self._drop(key)
        self._copies[key], self._bytes = copy, self._bytes + copy.size
        while self._bytes > MAX_BYTES:
            self._drop(next(iter(self._copies)))
        return copy

    def _drop(self, key: Hashable) -> None:
        if copy := self._copies.pop(key, None):
            self._bytes -= copy.size


async def _answer_when_made(
    request: Request, making: _Making, make_own: Callable[[], _Making] | None = None
) -> Answer:
    made = await making
    if make_own and isinstance(made, Answer):
        # A refusal may have been meant only for the client who asked first.
        made = await make_own()
    return made if isinstance(made, Answer) else made.answer_for(request.headers)


def _copy_of(answer: Answer, made_at: float) -> _Copy:
    etag = b'"%b"' % hashlib.blake2b(answer.body, digest_size=12).hexdigest().encode()
    lines = answer.headers.splitlines(keepends=True)
    headers = b"".join(line for line in lines if not line.startswith(_REPLACED))
    by_language = b", Accept-Language, Cookie" if b"text/html" in headers else b""
    headers += b"etag: W/%b\r\nvary: Accept-Encoding%b\r\n" % (etag, by_language)
    plain = compressed = Answer(200, headers, answer.body)
    if len(answer.body) >= MIN_COMPRESSED_BYTES:
        body = gzip.compress(answer.body, 6, mtime=0)
        compressed = Answer(200, headers + b"content-encoding: gzip\r\n", body)
    dated = re.search(rb"last-modified: ([^\r]+)", headers)
    return _Copy(
        made_at, etag, dated[1] if dated else None, plain, compressed, Answer(304, headers, b"")
    )


@functools.lru_cache(256)
def _takes_gzip(accepted: bytes) -> bool:
    return bool(re.search(rb"\bgzip(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))", accepted.lower()))
