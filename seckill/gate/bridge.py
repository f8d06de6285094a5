"""Hands all other routes to Django's WSGI handler.

Strangers, buyers and staff each have their own threads, so that a flood of one kind stops no other.
A thread never waits for a client: it makes one piece of the answer, and the event loop sends it.
"""

import asyncio
import io
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from string import punctuation
from typing import Any
from urllib.parse import quote_from_bytes

from a2wsgi.wsgi import build_environ

from inventory.common.errors import Code, Problem
from seckill.gate.http import Answer, LargeBodies, Request, header_line
from seckill.gate.proxies import address_of, scheme_of

THREADS = 3  # For each kind of caller. Each keeps one PostgreSQL connection.
MAX_WAITING = 512  # For each kind of caller.
MAX_LARGE_BODIES = 8
PIECE_BYTES = 64 * 1024
_FRAMING = ("content-length", "transfer-encoding")


class _Threads:
    def __init__(self, name: str) -> None:
        self._pool = ThreadPoolExecutor(THREADS, name)
        self.waiting = 0

    async def run(self, work: Callable[[], Any]) -> Any:
        self.waiting += 1
        try:
            return await asyncio.shield(asyncio.wrap_future(self._pool.submit(work)))
        finally:
            self.waiting -= 1


class _Response:
    """Django's answer to one request. Its methods block, and may run on different threads."""

    def __init__(self, application: Any, environ: Any) -> None:
        self._start = lambda: application(environ, self._start_response)
        self._body: Any = None
        self.is_complete = False

    def next_piece(self) -> bytes:
        if self._body is None:
            self._body = self._start()
            self._chunks = iter(self._body)
        piece = bytearray()
        for chunk in self._chunks:
            piece += chunk
            if len(piece) >= PIECE_BYTES:
                return bytes(piece)
        self.close()
        return bytes(piece)

    def close(self) -> None:
        self.is_complete = True
        self._body.close()

    def _start_response(self, status: str, headers: list[tuple[str, str]]) -> None:
        self.status = int(status[:3])
        kept = (header for header in headers if header[0].lower() not in _FRAMING)
        self.headers = b"".join(header_line(name, value) for name, value in kept)


class DjangoBridge:
    def __init__(self, django_application: Any) -> None:
        self._django = django_application
        self._strangers, self._buyers, self._staff = map(_Threads, ("strangers", "buyers", "staff"))
        self._bodies = LargeBodies(MAX_LARGE_BODIES)

    async def answer(self, request: Request) -> Answer:
        """The body is read first, so that a slow sender holds no thread."""
        async with self._bodies.read(request) as body:
            threads = self._threads_for(request)
            if threads.waiting >= MAX_WAITING:
                raise Problem(Code.UNAVAILABLE)
            response = _Response(self._django, _environ(request, body))
            piece = await threads.run(response.next_piece)
        if request.method == b"HEAD" and not response.is_complete:
            await threads.run(response.close)
        rest = None if response.is_complete else _rest_of(response, threads)
        return Answer(response.status, response.headers, piece, rest=rest)

    def _threads_for(self, request: Request) -> _Threads:
        path, headers = request.path, request.headers
        if path.startswith("/api/v1/operator/") and b"authorization" in headers:
            return self._staff
        if path.startswith("/admin/") and b"sessionid=" in headers.get(b"cookie", b""):
            return self._staff
        try:
            request.buyer()
        except Problem:
            return self._strangers
        return self._buyers


async def _rest_of(response: _Response, threads: _Threads) -> AsyncGenerator[bytes]:
    try:
        while not response.is_complete:
            if piece := await threads.run(response.next_piece):
                yield piece
    finally:
        if not response.is_complete:
            await threads.run(response.close)


def _environ(request: Request, body: bytes) -> Any:
    path = request.path
    headers = [(name, value.strip()) for name, value in request.headers.items()]
    headers = [header for header in headers if header[0].decode() not in _FRAMING]
    scope: Any = {
        "method": request.method.decode(),
        "path": path.removesuffix("/") if path.startswith("/api/") else path,
        # Some clients send other scripts unescaped, which a2wsgi cannot decode.
        "query_string": quote_from_bytes(request.query, punctuation).encode(),
        "headers": [*headers, (b"content-length", b"%d" % len(body))],
        "client": (address_of(request), 0),
        "scheme": scheme_of(request),
        "http_version": "1.1",
    }
    stream: Any = io.BytesIO(body)
    return build_environ(scope, stream)
