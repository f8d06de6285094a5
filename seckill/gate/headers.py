"""The security and CORS headers of every answer, the gate's and Django's."""

from django.conf import settings

from seckill.gate.http import Answer, Headers, Request

PREFLIGHT = Answer(
    204,
    [
        (b"access-control-allow-methods", b"GET, POST, PUT, PATCH, DELETE"),
        (b"access-control-allow-headers", b"Authorization, Content-Type, Idempotency-Key"),
        (b"access-control-max-age", b"86400"),
    ],
    b"",
    "ok",
)


class CommonHeaders:
    def __init__(self) -> None:
        self._origins = {origin.encode() for origin in settings.SECKILL_CORS_ORIGINS}
        self._always = [
            (b"x-content-type-options", b"nosniff"),
            (b"x-frame-options", b"DENY"),
            (b"referrer-policy", b"same-origin"),
            (b"cross-origin-opener-policy", b"same-origin"),
        ]
        if settings.SECKILL_HTTPS:
            self._always.append((b"strict-transport-security", b"max-age=31536000"))
        if self._origins:
            self._always.append((b"vary", b"Origin"))

    def headers(self, request: Request) -> Headers:
        if not self._allows(request):
            return self._always
        return [
            *self._always,
            (b"access-control-allow-origin", request.headers[b"origin"]),
            (b"access-control-expose-headers", b"Idempotent-Replayed, Location, Retry-After"),
        ]

    def is_preflight(self, request: Request) -> bool:
        asks = b"access-control-request-method" in request.headers
        return asks and request.scope["method"] == "OPTIONS" and self._allows(request)

    def _allows(self, request: Request) -> bool:
        origin = request.headers.get(b"origin")
        # WhiteNoise opens static files to all origins. A browser refuses a second such header.
        if origin is None or not request.scope["path"].startswith("/api/"):
            return False
        return origin in self._origins or b"*" in self._origins
