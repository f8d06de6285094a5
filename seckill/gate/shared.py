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
from collections.abc import Hashable
from typing import NamedTuple

from django.http import HttpRequest
from django.utils.translation import get_language_from_request

from seckill.gate.bridge import DjangoBridge
from seckill.gate.http import Answer, Request
from seckill.gate.proxies import scheme_of

CROWD_PER_S = 20
LIST_LASTS_S = 1
PAGE_LASTS_S = 5  # Its script reads the sale itself.
OVERTIME_S = 1  # For how much longer an old copy is given out, while its successor is being made.
MAX_BYTES = 32 * 2**20
MAX_TARGET_BYTES = 1000  # A longer address is not worth keeping.
MIN_COMPRESSED_BYTES = 512
_PAGE_NUMBER = re.compile(rb"(?:^|&)(page=[^&]*)")
_LANGUAGE_COOKIE = re.compile(rb"django_language=([\w-]{1,20})")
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
        return 2 * (len(self.plain.body) + len(self.compressed.body)) + 4096  # And as written.


class SharedRoutes:
    def __init__(self, django: DjangoBridge) -> None:
        self._django = django
        self._copies: dict[Hashable, _Copy] = {}
        self._making: dict[Hashable, asyncio.Task[_Copy | Answer]] = {}
        self._bytes = 0
        self._counted_since, self._count, self._crowded_until = 0.0, 0, 0.0

    async def static_file(self, request: Request) -> Answer:
        if b"range" in request.headers:
            return await self._django.answer(request)
        return await self._answer(request, request.target.partition(b"?")[0], "", math.inf)

    async def list_of_sales(self, request: Request) -> Answer:
        return await self._answer(request, request.target, _language_of(request), LIST_LASTS_S)

    async def first_page(self, request: Request) -> Answer:
        page = _PAGE_NUMBER.search(request.query)
        target = b"/?" + page[1] if page else b"/"
        return await self._answer(request, target, _language_of(request), LIST_LASTS_S)

    async def sale_page(self, request: Request) -> Answer:
        target = request.target.partition(b"?")[0]
        return await self._answer(request, target, _language_of(request), PAGE_LASTS_S)

    async def _answer(
        self, request: Request, target: bytes, language: str, lasts_s: float
    ) -> Answer:
        """A static file has no language, and is the same on every host."""
        if len(target) > MAX_TARGET_BYTES:
            return await self._django.answer(request)
        headers, now = request.headers, time.monotonic()
        key = (target, language, headers.get(b"host"), scheme_of(request)) if language else target
        made: _Copy | Answer | None = self._copies.get(key)
        if language and not self._is_crowded(now):
            made = await self._make(key, request, target, language)
        elif not isinstance(made, _Copy) or now > made.made_at + lasts_s:
            is_mine = key not in self._making
            if is_mine:
                self._making[key] = asyncio.create_task(self._make(key, request, target, language))
                self._making[key].add_done_callback(functools.partial(self._forget_making, key))
            if not isinstance(made, _Copy) or now > made.made_at + lasts_s + OVERTIME_S:
                made = await asyncio.shield(self._making[key])
                # A refusal may have been for the one client who asked.
                if isinstance(made, Answer) and not is_mine:
                    made = await self._make(key, request, target, language)
        return made if isinstance(made, Answer) else made.answer_for(headers)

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


def _language_of(request: Request) -> str:
    chosen = _LANGUAGE_COOKIE.search(request.headers.get(b"cookie", b""))
    return _language(
        chosen[1] if chosen else b"", request.headers.get(b"accept-language", b"")[:200]
    )


@functools.lru_cache(1024)
def _language(chosen: bytes, accepted: bytes) -> str:
    asking = HttpRequest()
    asking.COOKIES["django_language"] = chosen.decode()
    asking.META["HTTP_ACCEPT_LANGUAGE"] = accepted.decode("latin-1")
    return get_language_from_request(asking)
