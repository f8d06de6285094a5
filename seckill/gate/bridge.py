"""Hands all other routes to Django's WSGI handler, on a pool of threads."""

from string import punctuation
from typing import Any
from urllib.parse import quote_from_bytes

from a2wsgi import WSGIMiddleware
from django.conf import settings
from granian.utils.proxies import wrap_asgi_with_proxy_headers

from inventory.common.errors import Code, Problem
from seckill.gate.http import Headers, Message, Request, Send

THREADS = 8  # Each keeps one PostgreSQL connection.
MAX_IN_FLIGHT = 512
_FRAMING = (b"content-length", b"transfer-encoding")


class DjangoBridge:
    def __init__(self, django_application: Any) -> None:
        def over_https(environ: Any, start_response: Any) -> Any:
            return django_application(environ | {"wsgi.url_scheme": "https"}, start_response)

        handler = over_https if settings.SECKILL_HTTPS else django_application
        wsgi: Any = WSGIMiddleware(handler, workers=THREADS)
        self._app: Any = wrap_asgi_with_proxy_headers(wsgi, settings.SECKILL_TRUSTED_PROXIES)
        self._in_flight = 0

    async def __call__(self, request: Request, send: Send, common: Headers) -> None:
        # Read here, so that a slow sender holds no thread and a chunked body gets a length.
        body = await request.body()
        if self._in_flight >= MAX_IN_FLIGHT:
            raise Problem(Code.UNAVAILABLE)
        scope = request.scope
        scope["headers"] = [header for header in scope["headers"] if header[0] not in _FRAMING]
        scope["headers"].append((b"content-length", b"%d" % len(body)))
        scope["client"] = (request.client_host(), 0)
        # Some clients send other scripts unescaped, which a2wsgi cannot decode.
        scope["query_string"] = quote_from_bytes(scope["query_string"], punctuation).encode()
        if scope["path"].startswith("/api/"):
            scope["path"] = scope["path"].removesuffix("/")
        messages = iter([{"type": "http.request", "body": body}])

        async def receive() -> Message:
            return next(messages, {"type": "http.disconnect"})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *common]
            await send(message)

        self._in_flight += 1
        try:
            await self._app(scope, receive, send_with_headers)
        finally:
            self._in_flight -= 1
