"""Every answer gets its security and CORS headers here, the gate's as well as Django's.

They are not left to Django's middleware, because the gate's routes never pass through it.
"""

from django.conf import settings

from seckill.http.messages import Answer, Request

PREFLIGHT = Answer(
    204,
    b"access-control-allow-methods: GET, POST, PUT, PATCH, DELETE\r\n"
    b"access-control-allow-headers: Authorization, Content-Type, Idempotency-Key,"
    b" X-Request-ID\r\n"
    b"access-control-max-age: 86400\r\n",
    b"",
)
_FOR_AN_ORIGIN = (
    b"%baccess-control-allow-origin: %b\r\n"
    b"access-control-expose-headers: Idempotent-Replayed, Location, Retry-After, X-Request-ID\r\n"
)
# These govern only a document that a browser has navigated to. No such request can have an
# Idempotency-Key, so the answers to a crowd's purchases are spared them.
_FOR_A_DOCUMENT = (
    b"x-frame-options: DENY\r\n"
    b"referrer-policy: same-origin\r\n"
    b"cross-origin-opener-policy: same-origin\r\n"
)


class CommonHeaders:
    def __init__(self) -> None:
        self._origins = {origin.encode() for origin in settings.SECKILL_CORS_ORIGINS}
        self._always = b"x-content-type-options: nosniff\r\n"
        if settings.SECKILL_HTTPS:
            self._always += b"strict-transport-security: max-age=31536000\r\n"
        if self._origins:
            self._always += b"vary: Origin\r\n"
        self._usual = self._always + _FOR_A_DOCUMENT

    def lines(self, request: Request) -> bytes:
        lines = self._always if request.headers.get(b"idempotency-key") else self._usual
        if b"origin" in request.headers and self._allows(request):
            return _FOR_AN_ORIGIN % (lines, request.headers[b"origin"])
        return lines

    def of_a_purchase(self, origin: bytes) -> bytes:
        is_allowed = origin and self._lists(origin)
        return _FOR_AN_ORIGIN % (self._always, origin) if is_allowed else self._always

    def by_origin(self) -> dict[str, bytes]:
        """The lines of a purchase's answer for each allowed origin, and under "" for any other."""
        return {each.decode(): self.of_a_purchase(each) for each in (*self._origins, b"")}

    def is_preflight(self, request: Request) -> bool:
        headers = request.headers
        asks = b"access-control-request-method" in headers and b"origin" in headers
        return asks and self._allows(request)

    def _allows(self, request: Request) -> bool:
        # WhiteNoise opens static files to all origins. A browser refuses a second such header.
        return self._lists(request.headers[b"origin"]) and request.target.startswith(b"/api/")

    def _lists(self, origin: bytes) -> bool:
        return origin in self._origins or b"*" in self._origins
