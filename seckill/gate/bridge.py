"""Hands all other routes to Django's WSGI handler.

Strangers, buyers and staff each have their own threads, so that a flood of one kind stops no other.
A thread never waits for a client: it makes one piece of the answer, and the event loop sends it.
"""

import asyncio
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from string import punctuation
from typing import Any
from urllib.parse import quote_from_bytes

from a2wsgi.wsgi import build_environ
from django.conf import settings
from granian.utils.proxies import wrap_asgi_with_proxy_headers

from inventory.common.errors import Code, Problem
from seckill.gate.http import Headers, LargeBodies, Request, Send

THREADS = 3  # For each kind of caller. Each keeps one PostgreSQL connection.
MAX_WAITING = 512  # For each kind of caller.
MAX_LARGE_BODIES = 8
PIECE_BYTES = 64 * 1024
_FRAMING = (b"content-length", b"transfer-encoding")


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
        self.headers = [
            (name.lower().encode(), value.strip().encode("latin-1")) for name, value in headers
        ]


class DjangoBridge:
    def __init__(self, django_application: Any) -> None:
        self._django = django_application
        self._https = settings.SECKILL_HTTPS
        self._strangers, self._buyers, self._staff = map(_Threads, ("strangers", "buyers", "staff"))
        self._bodies = LargeBodies(MAX_LARGE_BODIES)
        self._apply_proxy_headers: Any = wrap_asgi_with_proxy_headers(
            lambda *_: None, settings.SECKILL_TRUSTED_PROXIES
        )

    async def __call__(self, request: Request, send: Send, common: Headers) -> None:
        async with self._bodies.read(request) as body:
            await self._serve(request, body, send, common)

    async def _serve(self, request: Request, body: bytes, send: Send, common: Headers) -> None:
        """The body is read already, so that a slow sender holds no thread."""
        threads = self._threads_for(request)
        if threads.waiting >= MAX_WAITING:
            raise Problem(Code.UNAVAILABLE)
        response = _Response(self._django, self._environ(request, body))
        piece = await threads.run(response.next_piece)
        headers = [*response.headers, *common]
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        if response.is_complete:
            await send({"type": "http.response.body", "body": piece})
            return
        left = asyncio.create_task(_until_client_leaves(request))
        try:
            while await _sent(send, piece, more=not response.is_complete, unless=left):
                if response.is_complete:
                    return
                piece = await threads.run(response.next_piece)
        finally:
            left.cancel()
            if not response.is_complete:
                await threads.run(response.close)

    def _threads_for(self, request: Request) -> _Threads:
        path, headers = request.scope["path"], request.headers
        if path.startswith("/api/v1/operator/") and b"authorization" in headers:
            return self._staff
        if path.startswith("/admin/") and b"sessionid=" in headers.get(b"cookie", b""):
            return self._staff
        try:
            request.buyer()
        except Problem:
            return self._strangers
        return self._buyers

    def _environ(self, request: Request, body: bytes) -> Any:
        scope: Any = request.scope
        scope["headers"] = [header for header in scope["headers"] if header[0] not in _FRAMING]
        scope["headers"].append((b"content-length", b"%d" % len(body)))
        scope["client"] = (request.client_host(), 0)
        # Some clients send other scripts unescaped, which a2wsgi cannot decode.
        scope["query_string"] = quote_from_bytes(scope["query_string"], punctuation).encode()
        if scope["path"].startswith("/api/"):
            scope["path"] = scope["path"].removesuffix("/")
        self._apply_proxy_headers(scope, None, None)
        if self._https:
            scope["scheme"] = "https"
        stream: Any = io.BytesIO(body)
        return build_environ(scope, stream)


async def _until_client_leaves(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def _sent(send: Send, piece: bytes, *, more: bool, unless: asyncio.Task[None]) -> bool:
    if unless.done():
        return False
    message = {"type": "http.response.body", "body": piece, "more_body": more}
    sending = asyncio.ensure_future(send(message))
    await asyncio.wait([sending, unless], return_when=asyncio.FIRST_COMPLETED)
    return not sending.cancel() and not sending.exception()
