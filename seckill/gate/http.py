"""Just enough HTTP for the gate's routes."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from inventory.common.errors import Code, Problem
from seckill.auth.tokens import verify_buyer
from seckill.bodies import MAX_BODY_BYTES, max_body_bytes, parse_json, too_large

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]

JSON = (b"content-type", b"application/json")
NO_STORE = (b"cache-control", b"no-store")


class Answer(NamedTuple):
    status: int
    headers: Headers
    body: bytes
    outcome: str  # For metrics: a problem's code, or a word for the success.


class Disconnected(Exception):
    pass


def json_answer(status: int, document: object, outcome: str = "ok", *headers: Any) -> Answer:
    return Answer(status, [JSON, NO_STORE, *headers], msgspec.json.encode(document), outcome)


def problem_answer(problem: Problem) -> Answer:
    headers = [(b"content-type", b"application/problem+json"), NO_STORE]
    headers += [(name.lower().encode(), value.encode()) for name, value in problem.headers.items()]
    body = msgspec.json.encode(problem.document(), enc_hook=str)  # DRF has a subclass of str.
    return Answer(problem.code.status, headers, body, problem.code.value)


@dataclass(slots=True)
class Request:
    scope: Message
    headers: dict[bytes, bytes]
    receive: Receive
    sale_id: int = 0
    order_id: str = ""
    received: bytearray = field(default_factory=bytearray)
    has_more: bool = True

    def buyer(self) -> str:
        return verify_buyer(self.headers.get(b"authorization", b""))

    def client_host(self) -> str:
        """On a socket for both families, an IPv4 peer has an IPv6 spelling that no list names."""
        return self.scope["client"][0].removeprefix("::ffff:")

    def length(self) -> int:
        """Of the body, or -1 if it comes in chunks."""
        if b"transfer-encoding" in self.headers:
            return -1
        return int(self.headers.get(b"content-length", 0))

    async def body(self, limit: int = MAX_BODY_BYTES) -> bytes:
        """After it has raised for the size, it can be called again with a higher limit."""
        # Each `receive` crosses threads in Granian, so a known length saves asking for the end.
        length = self.length()
        while self.has_more and len(self.received) != length and len(self.received) <= limit:
            message = await self.receive()
            if message["type"] != "http.request":
                raise Disconnected
            self.received += message.get("body", b"")
            self.has_more = message.get("more_body", False)
        if len(self.received) > limit:
            raise too_large(limit)
        return bytes(self.received)

    async def json(self) -> dict:
        """The body's object, which is empty if there is no body."""
        body = await self.body()
        if not body.strip():
            return {}
        return parse_json(body, self.headers.get(b"content-type", b"").decode("latin-1"))


class LargeBodies:
    """Bounds how many bodies above the usual size are held, since anyone may send them."""

    def __init__(self, at_once: int) -> None:
        self._room = asyncio.Semaphore(at_once)

    @contextlib.asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[bytes]:
        limit = max_body_bytes(request.scope["path"])
        async with contextlib.AsyncExitStack() as holding:
            try:
                body = await request.body()
            except Problem:
                if limit == MAX_BODY_BYTES:
                    raise
                if self._room.locked():
                    raise Problem(Code.UNAVAILABLE) from None
                await holding.enter_async_context(self._room)
                body = await request.body(limit)
            yield body
