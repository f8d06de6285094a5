"""One HTTP/1.1 connection. httptools parses it, and the gate answers its requests in order.

A request gets no task and no ASGI message, which together cost more than most answers do. Its
coroutine is stepped from here: at once, and again when the future that it awaits is done.
"""

import asyncio
import contextlib
import logging
import socket
import struct
from collections.abc import AsyncGenerator, Coroutine
from dataclasses import dataclass, field
from http import HTTPStatus
from string import punctuation
from typing import Any
from urllib.parse import quote_from_bytes

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from inventory.common.errors import Code, Problem
from seckill.bodies import MAX_BODY_BYTES
from seckill.gate.app import Gate
from seckill.gate.http import NO_BODY, Answer, Disconnected, Request, problem_answer

logger = logging.getLogger(__name__)

MAX_HEAD_BYTES = 64 * 1024
MAX_PIPELINED = 16  # Then nothing more is read until some are answered.
PIECE_BYTES = 16 * 1024  # What is parsed between two looks at the limits.
LINGER_S = 2
_STATUS_LINES = {
    each.value: f"HTTP/1.1 {each.value} {each.phrase}\r\n".encode() for each in HTTPStatus
}
_CLOSE = b"connection: close\r\n"


@dataclass
class Connections:
    """What the connections of one process share. The listener keeps it current."""

    gate: Gate
    open: set["Connection"] = field(default_factory=set)
    second: int = 0
    date: bytes = b""
    is_draining: bool = False


class Connection(asyncio.Protocol):
    scheme = "http"
    _transport: Any
    _request: Request  # The one being answered.

    def __init__(self, connections: Connections, host: str) -> None:
        self.host, self.active_at = host, connections.second
        self._connections, self._gate = connections, connections.gate
        self._target, self._head_bytes, self._unparsed = b"", 0, b""
        self._headers: dict[bytes, bytes] = {}  # As they are spelled.
        self.on_header = self._headers.__setitem__  # The parser then calls no Python for each.
        self._parser: Any = HttpRequestParser(self)  # None once nothing more will be parsed.
        self._reading: Request | None = None  # The one whose body is coming.
        self._unanswered: list[Request] = []
        self._fault: Problem | None = None  # Answered after the requests that came before it.
        self._route: Coroutine[Any, None, Answer | None] | None = None
        self._news: asyncio.Future[None] | None = None
        self._is_paused = self._is_blocked = self._is_over = self._is_lost = False

    # For the listener

    @property
    def is_unused(self) -> bool:
        return not (self._route or self._unanswered or self._reading or self._target)

    @property
    def waits_for_client(self) -> bool:
        return self._route is None or self._request.has_more or self._is_blocked

    def close(self) -> None:
        self._transport.close()

    def abort(self) -> None:
        """Resets the connection, so that no client takes what it has got for a whole answer."""
        if not self._transport.is_closing():
            raw, no_lingering = self._transport.get_extra_info("socket"), struct.pack("ii", 1, 0)
            raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_lingering)
        self._transport.abort()

    # From the event loop

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._connections.open.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        """A purchase whose buyer has hung up is still decided."""
        self._parser, self._is_over, self._is_lost = None, True, True
        if self._route:
            self._wake()
        else:
            self._finish()

    def data_received(self, data: bytes) -> None:
        if self._parser is None:
            return
        if self._unparsed or len(data) > PIECE_BYTES:
            data = self._unparsed + data
            data, self._unparsed = data[:PIECE_BYTES], data[PIECE_BYTES:]
        self._head_bytes += len(data)
        if not data.isascii() and not (self._reading or self._headers):
            # Some clients send other scripts unescaped, which the parser would refuse.
            line, end, rest = data.partition(b"\n")
            data = quote_from_bytes(line, punctuation + " \r").encode() + end + rest
        self._parse(data)
        if self._route is None:
            self._go_on()
        else:
            self._wake()
            self._regulate()

    def pause_writing(self) -> None:
        self._is_blocked = True

    def resume_writing(self) -> None:
        self._is_blocked = False
        if self._route:
            self._wake()
        else:
            self._go_on()

    # From the parser

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_headers_complete(self) -> None:
        parser = self._parser
        if parser.should_upgrade():
            return
        headers = dict(zip(map(bytes.lower, self._headers), self._headers.values()))  # noqa: B905
        request = self._reading = Request(parser.get_method(), self._target, headers, self)
        if not parser.should_keep_alive() or (b"connection" in headers and _is_old(parser)):
            request.is_last, request.knows_chunks = True, not _is_old(parser)
        self._unanswered.append(request)
        self._target, self._head_bytes = b"", 0

    def on_body(self, part: bytes) -> None:
        self._reading.received += part  # type: ignore[union-attr]
        self._head_bytes = 0

    def on_message_complete(self) -> None:
        if self._reading:
            self._reading.has_more, self._reading = False, None
            self._headers.clear()  # With any trailers.

    # From the gate

    async def read_more(self, request: Request) -> None:
        if self._transport.is_closing():
            raise Disconnected
        if request.headers.pop(b"expect", b"").lower() == b"100-continue":
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if self._fault:
            raise self._fault
        await self._next_news()

    # Reading

    def _parse(self, data: bytes) -> None:
        if self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(f"The headers are larger than {MAX_HEAD_BYTES // 1024} KiB.")
            return
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except HttpParserError as error:
            self._refuse(f"This is not HTTP/1.1: {error}")

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java and curl offer HTTP/2 this way. The parser would skip the body, so start anew."""
        kept = [header for header in self._headers.items() if header[0].lower() != b"upgrade"]
        if len(kept) == len(self._headers):
            self._refuse("This is no proxy.")
            return
        line = b"%b %b HTTP/1.1\r\n" % (self._parser.get_method(), self._target)
        headers = b"".join(b"%b: %b\r\n" % header for header in kept)
        self._headers.clear()
        self._parser, self._target = HttpRequestParser(self), b""
        self._parse(line + headers + b"\r\n" + rest)

    def _refuse(self, detail: str) -> None:
        self._parser, self._unparsed = None, b""
        self._fault = Problem(Code.INVALID_REQUEST, detail)

    def _regulate(self) -> None:
        """Reads no further ahead than the gate has asked for."""
        reading = self._reading
        is_unasked = reading and len(reading.received) > MAX_BODY_BYTES and not self._is_awaited()
        is_full = is_unasked or len(self._unanswered) > MAX_PIPELINED
        if self._unparsed and not is_full:
            asyncio.get_running_loop().call_soon(self._parse_more)
        self._set_paused(bool(is_full or self._unparsed) and not self._is_over)

    def _is_awaited(self) -> bool:
        return self._news is not None and self._request is self._reading

    def _parse_more(self) -> None:
        if self._unparsed and len(self._unanswered) <= MAX_PIPELINED:
            self.data_received(b"")

    def _set_paused(self, is_paused: bool) -> None:
        if is_paused != self._is_paused and not self._transport.is_closing():
            self._is_paused = is_paused
            (self._transport.pause_reading if is_paused else self._transport.resume_reading)()

    # Answering

    def _go_on(self, _done: object = None) -> None:
        """Runs the requests in turn, until one must wait."""
        while self._route or (self._unanswered and not (self._is_blocked or self._is_over)):
            if self._route is None:
                self._request, self.active_at = self._unanswered.pop(0), self._connections.second
                self._route = self._gate.answer(self._request)
            try:
                future = self._route.send(None)
            except StopIteration as end:
                self._route = None
                if end.value and not self._transport.is_closing():
                    self._send(end.value)
            except Exception as error:
                if not isinstance(error, Disconnected):
                    logger.exception("An answer was broken off")
                self._route, self._is_over = None, True
                self.abort()
            else:
                future._asyncio_future_blocking = False  # As a task does.
                future.add_done_callback(self._go_on)
                break
        if self._reading or self._unanswered or self._unparsed or self._is_paused:
            self._regulate()
        if self._parser is None and self._route is None:
            self._finish()

    def _finish(self) -> None:
        if self._is_lost:
            self._connections.open.discard(self)
            with contextlib.suppress(AttributeError):
                del self._request  # A cycle. Collecting a crowd's would pause the process.
        elif self._fault and not (self._is_over or self._unanswered):
            self._request = Request(b"GET", b"/", {}, self, is_last=True)
            self._send(problem_answer(self._fault))

    def _send(self, answer: Answer) -> None:
        request, connections = self._request, self._connections
        is_last = request.is_last or connections.is_draining
        if request.has_more:  # A small body can be skipped as it comes, if it will come.
            is_last |= b"expect" in request.headers or not 0 <= request.length() <= MAX_BODY_BYTES
        common = self._gate.common_headers(request)
        setting = common, connections.date, is_last, request.method
        if setting == answer.written_for:  # A crowd gets the same few answers.
            self._transport.write(answer.written)
            return
        close = _CLOSE if is_last else b""
        head = b"".join(
            (_STATUS_LINES[answer.status], answer.headers, common, connections.date, close)
        )
        if answer.rest:
            self._route = self._stream(head, answer.body, answer.rest, is_last=is_last)
            return
        if answer.status in NO_BODY:
            answer.written = head + b"\r\n"
        else:
            body = b"" if request.method == b"HEAD" else answer.body
            answer.written = b"%bcontent-length: %d\r\n\r\n%b" % (head, len(answer.body), body)
        answer.written_for = None if is_last else setting
        self._transport.write(answer.written)
        if is_last:
            self._hang_up()

    async def _stream(
        self, head: bytes, first: bytes, rest: AsyncGenerator[bytes], *, is_last: bool
    ) -> None:
        is_chunked = self._request.knows_chunks  # They show a client when the end is missing.

        def write(piece: bytes) -> None:
            if self._transport.is_closing():
                raise Disconnected
            self.active_at = self._connections.second
            self._transport.write(b"%x\r\n%b\r\n" % (len(piece), piece) if is_chunked else piece)

        self._transport.write(
            head + (b"transfer-encoding: chunked\r\n\r\n" if is_chunked else b"\r\n")
        )
        async with contextlib.aclosing(rest):
            write(first)
            async for piece in rest:
                write(piece)
                while self._is_blocked or self._is_over:
                    await self._next_news()
            write(b"")
        if is_last:
            self._hang_up()

    def _hang_up(self) -> None:
        self._parser, self._unparsed, self._is_over = None, b"", True
        if self._request.has_more or self._unanswered:
            # Closing on unread input would reset the connection, and might take the answer along.
            self._set_paused(False)
            self._transport.write_eof()
            asyncio.get_running_loop().call_later(LINGER_S, self.close)
        else:
            self.close()

    async def _next_news(self) -> None:
        """Until more has been read, or may be written."""
        if self._is_over:
            raise Disconnected
        self._news = asyncio.get_running_loop().create_future()
        self._regulate()
        await self._news

    def _wake(self) -> None:
        if self._news and not self._news.done():  # A body that was dropped has cancelled it.
            self._news.set_result(None)
        self._news = None


def _is_old(parser: HttpRequestParser) -> bool:
    """HTTP/1.0 gets one answer for each connection, even if it asks for more."""
    return parser.get_http_version() != "1.1"
