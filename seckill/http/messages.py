"""A request and an answer, as the gate's routes see them.

Both hold bytes, much as they travel, because decoding them would cost more than most answers do.
"""

from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol
from urllib.parse import unquote

import msgspec

from inventory.common.errors import Code, Problem
from inventory.common.json_body import parse_json
from inventory.common.supervision import Supervisor
from seckill.http.bodies import MAX_BODY_BYTES, too_large

NO_STORE = b"cache-control: no-store\r\n"
JSON = b"content-type: application/json\r\n"
PRIVATE_JSON = JSON + NO_STORE
NO_BODY = (204, 304)


class Answer(msgspec.Struct):
    status: int
    headers: bytes  # Whole lines, with their names in lower case.
    body: bytes
    outcome: str = "ok"  # The metrics count it under this: a problem's code, or a word for success.
    rest: AsyncGenerator[bytes] | None = None  # The rest of a body that is sent as it is made.


class Client(Protocol):
    host: str
    scheme: str

    async def read_more(self, request: "Request") -> None:
        """Returns when `request.received` may have grown. Raises Problem if it never will."""


class Request(msgspec.Struct):
    method: bytes
    target: bytes
    headers: dict[bytes, bytes]
    client: Client
    received: bytearray = msgspec.field(default_factory=bytearray)  # The body, so far.
    has_more: bool = True  # Whether more of the body is still to come.
    is_last: bool = False  # Whether the client wants the connection closed afterwards.
    is_http_1_0: bool = False
    # The application sets these. The server sends the ID back as X-Request-ID.
    id: bytes = b""
    started: float = 0
    reply: Any = None

    @property
    def path(self) -> str:
        return path_of(self.target)

    @property
    def query(self) -> bytes:
        return self.target.partition(b"?")[2]

    @property
    def authorization(self) -> bytes:
        return self.headers.get(b"authorization", b"")

    def whole(self) -> "Request":
        """A purchase from the edge has only a stand-in, which makes its request when asked so."""
        return self

    def length(self) -> int:
        """The body's length, or -1 if it comes in chunks."""
        if b"transfer-encoding" in self.headers:
            return -1
        # Python refuses a number of thousands of digits, even if nearly all are leading zeros.
        return int(self.headers.get(b"content-length", b"").lstrip(b"0 \t") or 0)

    async def body(self, max_bytes: int = MAX_BODY_BYTES) -> bytes:
        while self.has_more and len(self.received) <= max_bytes:
            await self.client.read_more(self)
        if len(self.received) > max_bytes:
            raise too_large(max_bytes)
        return bytes(self.received)


SendAnswer = Callable[[Answer], None]


class Application(Protocol):
    """What a server needs of the program behind it."""

    def answer(self, request: Request, reply: SendAnswer) -> Answer | None:
        """Returns the answer if it is ready. Otherwise it calls `reply` later, exactly once."""

    def common_headers(self, request: Request) -> bytes:
        """The header lines that every answer to this request gets."""

    def running(self) -> AbstractAsyncContextManager[Supervisor]:
        """Starts and stops the background work. The server may add its own to the supervisor."""

    def note_full(self) -> None:
        """The server can accept no more connections for now."""


def header_line(name: str, value: str) -> bytes:
    return f"{name.lower()}: {value.strip()}\r\n".encode("latin-1")


def json_answer(status: int, document: object, outcome: str = "ok") -> Answer:
    return Answer(status, PRIVATE_JSON, msgspec.json.encode(document), outcome)


def problem_answer(problem: Problem) -> Answer:
    headers = b"content-type: application/problem+json\r\n"
    if problem.code.status != 409:  # No cache keeps a 409 unasked, and a crowd gets little else.
        headers += NO_STORE
    headers += b"".join(header_line(name, value) for name, value in problem.headers.items())
    body = msgspec.json.encode(problem.document())
    return Answer(problem.code.status, headers, body, problem.code.value)


def cut_short() -> Problem:
    return Problem(Code.INVALID_REQUEST, "The connection was closed before the body's end.")


def path_of(target: bytes) -> str:
    path = unquote(target.partition(b"?")[0])
    if "://" in path and not path.startswith("/"):  # A client writes the whole URL for a proxy.
        path = "/" + path.partition("://")[2].partition("/")[2]
    # Each route of the API, the gate's as well as Django's, may be spelled with a last slash.
    return path.removesuffix("/") if path.startswith("/api/") else path


def json_object(body: bytes, content_type: bytes) -> dict:
    """The body's JSON object, which is empty if there is no body."""
    return parse_json(body, content_type.decode("latin-1")) if body.strip() else {}
