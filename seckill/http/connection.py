"""One HTTP/1.1 connection. httptools parses it, and the application answers its requests in order.

An ASGI server gives every request a task and several messages, which together cost more than most
of Seckill's answers do. Here a request is one function call. The application returns the answer at
once, or calls back when it has one.
"""

import asyncio
import contextlib
import logging
import socket
import struct
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from string import punctuation
from typing import Any
from urllib.parse import quote_from_bytes

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from inventory.common.errors import Code, Problem
from seckill.http.bodies import MAX_BODY_BYTES
from seckill.http.messages import NO_BODY, Answer, Application, Request, cut_short, problem_answer
from seckill.http.proxies import add_header, is_a_proxy
from seckill.http.request_ids import new_id

logger = logging.getLogger(__name__)

MAX_HEAD_BYTES = 64 * 1024
MAX_PIPELINED = 16  # Past this many requests, nothing more is read until some are answered.
PIECE_BYTES = 16 * 1024  # This much is parsed between two looks at the limits.
LINGER_S = 2
_STATUS_LINES = {
    each.value: f"HTTP/1.1 {each.value} {each.phrase}\r\n".encode() for each in HTTPStatus
}
_CLOSE = b"connection: close\r\n"
_ID = b"x-request-id: "
_LENGTH = b"\r\ncontent-length: %d\r\n\r\n"


@dataclass
class Connections:
    """What the connections of one process share. The listener keeps it current."""

    application: Application
    open: set["Connection"] = field(default_factory=set)
    second: int = 0
    date: bytes = b""
    is_draining: bool = False


class Connection(asyncio.Protocol):
    scheme = "http"
    _transport: Any

    def __init__(self, connections: Connections, host: str) -> None:
        self.host, self.active_at = host, connections.second
        self._connections, self._application = connections, connections.application
        self._target, self._head_bytes, self._unparsed = b"", 0, b""
        self._url_may_follow = True  # Whether the next bytes start a request, or go on with a URL.
        self._headers: dict[bytes, bytes] = {}  # Their names are still spelled as they were sent.
        self.on_header = self._headers.__setitem__  # The parser then calls no Python for each.
        if is_a_proxy(host):
            self.on_header = partial(add_header, self._headers)
        self._parser: Any = HttpRequestParser(self)  # It is None once no more will be parsed.
        self._reading: Request | None = None  # The request whose body is arriving.
        self._unanswered: list[Request] = []
        self._answering: Request | None = None  # The request that the application has in hand.
        self._streaming: asyncio.Task[None] | None = None
        self._fault: Problem | None = None  # It is answered after the requests that came before it.
        self._news: asyncio.Future[None] | None = None
        self._is_paused = self._is_blocked = self._is_over = self._is_lost = False

    # For the listener

    @property
    def is_unused(self) -> bool:
        return not (self._answering or self._unanswered or self._reading or self._target)

    @property
    def waits_for_client(self) -> bool:
        return self._answering is None or self._answering.has_more or self._is_blocked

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
        self._go_on()

    def eof_received(self) -> bool:
        """A client that has finished sending may still be listening, so it gets its answers."""
        self._parser = None
        self._go_on()
        return True

    def data_received(self, data: bytes) -> None:
        if self._parser is None:
            return
        if self._unparsed or len(data) > PIECE_BYTES:
            data = self._unparsed + data
            data, self._unparsed = data[:PIECE_BYTES], data[PIECE_BYTES:]
        self._head_bytes += len(data)
        if not data.isascii() and self._url_may_follow and not self._reading:
            # Some clients send other scripts in a URL unescaped, which the parser would refuse.
            line, end, rest = data.partition(b"\n")
            data = quote_from_bytes(line, punctuation + " \r").encode() + end + rest
        self._parse(data)
        self._url_may_follow = (
            not self._target
            or data.endswith(b" " + self._target)
            or (self._url_may_follow and b" " not in data)
        )
        self._go_on()

    def pause_writing(self) -> None:
        self._is_blocked = True

    def resume_writing(self) -> None:
        self._is_blocked = False
        self._go_on()

    # From the parser

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_headers_complete(self) -> None:
        parser = self._parser
        if parser.should_upgrade():
            return
        headers = {name.lower(): value for name, value in self._headers.items()}
        request = self._reading = Request(parser.get_method(), self._target, headers, self)
        if b"connection" in headers or not parser.should_keep_alive():
            # HTTP/1.0 gets one answer for each connection, even if it asks for more.
            request.is_http_1_0 = parser.get_http_version() != "1.1"
            request.is_last = request.is_http_1_0 or not parser.should_keep_alive()
        self._unanswered.append(request)
        self._target, self._head_bytes = b"", 0

    def on_body(self, part: bytes) -> None:
        self._reading.received += part  # type: ignore[union-attr]
        self._head_bytes = 0

    def on_message_complete(self) -> None:
        if self._reading:
            self._reading.has_more, self._reading = False, None
            self._headers.clear()  # This also drops any trailers.

    # From the application

    async def read_more(self, request: Request) -> None:
        if self._parser is None:
            raise self._fault or cut_short()
        expects = request.headers.pop(b"expect", b"").strip().lower()
        if expects == b"100-continue" and not (request.is_http_1_0 or self._transport.is_closing()):
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        await self._next_news()

    def _reply(self, answer: Answer) -> None:
        self._send(answer)
        if self._unanswered or self._reading or self._is_paused or self._parser is None:
            self._go_on()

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
        """Java and curl offer HTTP/2. The parser would then skip the body, so it starts anew."""
        kept = [header for header in self._headers.items() if header[0].lower() != b"upgrade"]
        if len(kept) == len(self._headers):
            self._refuse("This is no proxy.")
            return
        version = self._parser.get_http_version().encode()
        line = b"%b %b HTTP/%b\r\n" % (self._parser.get_method(), self._target, version)
        headers = b"".join(b"%b: %b\r\n" % header for header in kept)
        self._headers.clear()
        self._parser, self._target = HttpRequestParser(self), b""
        self._parse(line + headers + b"\r\n" + rest)

    def _refuse(self, detail: str) -> None:
        self._parser, self._unparsed = None, b""
        self._fault = Problem(Code.INVALID_REQUEST, detail)

    def _regulate(self) -> None:
        """Reads no further ahead than the application has asked for."""
        reading = self._reading
        is_awaited = self._news is not None and self._answering is reading
        is_unasked = reading and len(reading.received) > MAX_BODY_BYTES and not is_awaited
        is_full = is_unasked or len(self._unanswered) > MAX_PIPELINED
        if self._unparsed and not is_full:
            asyncio.get_running_loop().call_soon(self._parse_more)
        self._set_paused(bool(is_full or self._unparsed) and not self._is_over)

    def _parse_more(self) -> None:
        if self._unparsed and len(self._unanswered) <= MAX_PIPELINED:
            self.data_received(b"")

    def _set_paused(self, is_paused: bool) -> None:
        if is_paused != self._is_paused and not self._transport.is_closing():
            self._is_paused = is_paused
            (self._transport.pause_reading if is_paused else self._transport.resume_reading)()

    async def _next_news(self) -> None:
        """Waits until more has been read, more may be written, or the client has gone."""
        self._news = asyncio.get_running_loop().create_future()
        self._regulate()
        await self._news

    # Answering

    def _go_on(self) -> None:
        """Does whatever has become possible. It is called after everything that happens."""
        if self._news:
            if not self._news.done():  # Whoever waited for a body may have given up.
                self._news.set_result(None)
            self._news = None
        while self._unanswered and not (self._answering or self._is_blocked or self._is_over):
            request = self._answering = self._unanswered.pop(0)
            self.active_at = self._connections.second
            if answer := self._application.answer(request, self._reply):
                self._send(answer)
        if self._reading or self._unanswered or self._unparsed or self._is_paused:
            self._regulate()
        if self._parser is None and self._answering is None:
            self._finish()

    def _finish(self) -> None:
        if self._is_lost:
            self._connections.open.discard(self)
            # Requests refer to their connection. Collecting a crowd's cycles would pause everyone.
            self._reading, self._unanswered = None, []
        elif not (self._is_over or self._unanswered):
            if self._fault:
                self._answering = Request(b"GET", b"/", {}, self, is_last=True, id=new_id())
                self._send(problem_answer(self._fault))
            else:
                self.close()

    def _send(self, answer: Answer) -> None:
        request: Request = self._answering  # type: ignore[assignment]
        connections = self._connections
        is_last = request.is_last or connections.is_draining
        if request.has_more:  # A small body can be skipped as it comes, if it is sure to come.
            is_last |= b"expect" in request.headers or not 0 <= request.length() <= MAX_BODY_BYTES
            is_last |= self._parser is None
        common = self._application.common_headers(request)
        close, status = _CLOSE if is_last else b"", _STATUS_LINES[answer.status]
        head = status, answer.headers, common, connections.date, close, _ID, request.id
        if answer.rest:
            whole = b"".join(head) + b"\r\n"
            stream = self._stream(request, whole, answer.body, answer.rest, is_last=is_last)
            self._streaming = asyncio.create_task(stream)
            return
        self._answering = None
        if not self._transport.is_closing():
            length = b"\r\n\r\n" if answer.status in NO_BODY else _LENGTH % len(answer.body)
            body = b"" if request.method == b"HEAD" or answer.status in NO_BODY else answer.body
            self._transport.write(b"".join((*head, length, body)))
            if is_last:
                self._hang_up(request)

    async def _stream(
        self,
        request: Request,
        head: bytes,
        first: bytes,
        rest: AsyncGenerator[bytes],
        *,
        is_last: bool,
    ) -> None:
        """Sends chunks even to a client that will close, since only they show a missing end."""

        def write(piece: bytes, before: bytes = b"") -> None:
            if self._transport.is_closing():
                raise ConnectionResetError
            self.active_at = self._connections.second
            chunk = piece if request.is_http_1_0 else b"%x\r\n%b\r\n" % (len(piece), piece)
            self._transport.write(before + chunk)

        head += b"\r\n" if request.is_http_1_0 else b"transfer-encoding: chunked\r\n\r\n"
        try:
            async with contextlib.aclosing(rest):
                write(first, before=head)
                async for piece in rest:
                    write(piece)
                    while self._is_blocked and not self._is_lost:
                        await self._next_news()
                write(b"")
            if is_last:
                self._hang_up(request)
        except Exception:
            if not self._transport.is_closing():
                logger.exception("An answer was broken off")
            self._is_over = True
            self.abort()
        self._answering = self._streaming = None
        self._go_on()

    def _hang_up(self, request: Request) -> None:
        self._parser, self._unparsed, self._is_over = None, b"", True
        if request.has_more or self._unanswered:
            # Closing on unread input would reset the connection, and might take the answer along.
            self._set_paused(False)
            self._transport.write_eof()
            asyncio.get_running_loop().call_later(LINGER_S, self.close)
        else:
            self.close()
