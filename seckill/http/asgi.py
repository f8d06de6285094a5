"""This adapter lets any ASGI server run the gate, although `seckill web` is faster.

It turns ASGI's messages into a `Request`, and the `Answer` back into messages.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, MutableMapping
from typing import Any
from urllib.parse import quote

from seckill.http.messages import NO_BODY, Answer, Application, Request, cut_short
from seckill.http.proxies import add_header

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class AsgiApplication:
    def __init__(self, application: Application) -> None:
        self._application = application

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._serve(scope, _Client(scope, receive), send)
        elif scope["type"] == "lifespan":
            await receive()
            async with self._application.running():
                await send({"type": "lifespan.startup.complete"})
                await receive()
            await send({"type": "lifespan.shutdown.complete"})

    async def _serve(self, scope: Message, client: "_Client", send: Send) -> None:
        target = b"%b?%b" % (quote(scope["path"]).encode(), scope["query_string"])
        request = Request(scope["method"].encode(), target, {}, client)
        for name, value in scope["headers"]:
            add_header(request.headers, name, value)
        request.has_more = request.length() != 0
        later: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        # The shield lets a purchase be decided even if the server cancels this call.
        answer = self._application.answer(request, later.set_result) or await asyncio.shield(later)
        lines = (answer.headers + self._application.common_headers(request)).splitlines()
        headers = [tuple(line.split(b": ", 1)) for line in lines]
        headers.append((b"x-request-id", request.id))
        if not (answer.rest or answer.status in NO_BODY):
            headers.append((b"content-length", b"%d" % len(answer.body)))
        await send({"type": "http.response.start", "status": answer.status, "headers": headers})
        await send(_body(answer.body, more=bool(answer.rest)))
        if answer.rest:
            await _stream(answer.rest, send, asyncio.create_task(client.until_gone()))


class _Client:
    def __init__(self, scope: Message, receive: Receive) -> None:
        self.host: str = (scope.get("client") or [""])[0]
        self.scheme: str = scope.get("scheme", "http")
        self._receive = receive

    async def read_more(self, request: Request) -> None:
        message = await self._receive()
        if message["type"] != "http.request":
            raise cut_short()
        request.received += message.get("body", b"")
        request.has_more = message.get("more_body", False)

    async def until_gone(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass


async def _stream(rest: AsyncGenerator[bytes], send: Send, gone: asyncio.Task[None]) -> None:
    try:
        async for piece in rest:
            sending = asyncio.ensure_future(send(_body(piece, more=True)))
            await asyncio.wait([sending, gone], return_when=asyncio.FIRST_COMPLETED)
            if sending.cancel() or sending.exception() or gone.done():
                return
        await send(_body(b"", more=False))
    finally:
        gone.cancel()
        await rest.aclose()


def _body(content: bytes, *, more: bool) -> Message:
    return {"type": "http.response.body", "body": content, "more_body": more}
