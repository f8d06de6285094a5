"""A request and an answer, as the gate's routes see them. seckill/server/ carries them."""

from collections.abc import AsyncGenerator
from typing import Protocol
from urllib.parse import unquote

import msgspec

from inventory.common.errors import Problem
from seckill.auth.tokens import verify_buyer
from seckill.bodies import MAX_BODY_BYTES, parse_json, too_large

NO_STORE = b"cache-control: no-store\r\n"
JSON = b"content-type: application/json\r\n"
PRIVATE_JSON = JSON + NO_STORE
NO_BODY = (204, 304)


class Answer(msgspec.Struct):
    status: int
    headers: bytes  # Whole lines, with their names in lower case.
    body: bytes
    outcome: str = "ok"  # For metrics: a problem's code, or a word for the success.
    rest: AsyncGenerator[bytes] | None = None  # Of a body that is sent as it is made.
    written: bytes = b""  # How a connection last sent it, and what that depended on.
    written_for: object = None


class Disconnected(Exception):
    pass


def header_line(name: str, value: str) -> bytes:
    return f"{name.lower()}: {value.strip()}\r\n".encode("latin-1")


def json_answer(status: int, document: object, outcome: str = "ok") -> Answer:
    return Answer(status, PRIVATE_JSON, msgspec.json.encode(document), outcome)


def problem_answer(problem: Problem) -> Answer:
    headers = b"content-type: application/problem+json\r\n" + NO_STORE
    headers += b"".join(header_line(name, value) for name, value in problem.headers.items())
    body = msgspec.json.encode(problem.document(), enc_hook=str)  # DRF has a subclass of str.
    return Answer(problem.code.status, headers, body, problem.code.value)


def path_of(target: bytes) -> str:
    path = unquote(target.partition(b"?")[0])
    if "://" in path and not path.startswith("/"):  # As it is sent to a proxy.
        return "/" + path.partition("://")[2].partition("/")[2]
    return path


class Client(Protocol):
    host: str
    scheme: str

    async def read_more(self, request: "Request") -> None:
        """Returns when `request.received` may have grown, or raises Disconnected."""


class Request(msgspec.Struct):
    method: bytes
    target: bytes
    headers: dict[bytes, bytes]
    client: Client
    received: bytearray = msgspec.field(default_factory=bytearray)
    has_more: bool = True  # Of its body.
    is_last: bool = False  # Of its connection.
    knows_chunks: bool = True  # False for HTTP/1.0.
    sale_id: int = 0
    order_id: str = ""

    @property
    def path(self) -> str:
        return path_of(self.target)

    @property
    def query(self) -> bytes:
        return self.target.partition(b"?")[2]

    def buyer(self) -> str:
        return verify_buyer(self.headers.get(b"authorization", b""))

    def length(self) -> int:
        """Of the body, or -1 if it comes in chunks."""
        if b"transfer-encoding" in self.headers:
            return -1
        return int(self.headers.get(b"content-length", 0))

    async def body(self, limit: int = MAX_BODY_BYTES) -> bytes:
        """After it has raised for the size, it can be called again with a higher limit."""
        while self.has_more and len(self.received) <= limit:
            await self.client.read_more(self)
        if len(self.received) > limit:
            raise too_large(limit)
        return bytes(self.received)

    async def json(self) -> dict:
        return json_object(await self.body(), self.headers.get(b"content-type", b""))


def json_object(body: bytes, content_type: bytes) -> dict:
    """Empty if there is no body."""
    return parse_json(body, content_type.decode("latin-1")) if body.strip() else {}
