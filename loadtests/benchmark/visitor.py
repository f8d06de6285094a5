"""One buyer's whole journey, on a client light enough that it is not what is measured."""

import asyncio
import json
import socket
import struct
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import httptools

from loadtests.benchmark import requests
from loadtests.benchmark.wrk import require
from seckill.devstack.ports import LOOPBACK

POLL_S = 0.15  # Then half as long again each time, as client.js waits.
_NO_TIME_WAIT = struct.pack("ii", 1, 0)  # Or one address would run out of ports.


class Connection(asyncio.Protocol):
    _transport: Any

    def __init__(self) -> None:
        self._parser, self._body = httptools.HttpResponseParser(self), b""

    def ask(self, request: bytes) -> asyncio.Future[tuple[int, bytes]]:
        self._answer = asyncio.get_running_loop().create_future()
        self._transport.write(request)
        return self._answer

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def connection_lost(self, error: Exception | None) -> None:
        if not self._answer.done():
            self._answer.set_exception(ConnectionError("The server hung up."))

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        self._answer.set_result((self._parser.get_status_code(), self._body))
        self._body = b""


@dataclass
class Visitors:
    port: int
    sale_id: int
    payment_secret: str
    opening: list[bytes] = field(default_factory=list)  # What each asks first. Empty for no page.
    statuses: Counter[int] = field(default_factory=Counter)
    payments: Counter[str] = field(default_factory=Counter)

    async def come(self, tokens: list[str], *, at_once: int) -> None:
        """Each has a connection of their own."""
        waiting = iter(tokens)

        async def one_after_another() -> None:
            for token in waiting:
                loop = asyncio.get_running_loop()
                transport, connection = await loop.create_connection(
                    Connection, LOOPBACK, self.port
                )
                await self._visit(connection, token)
                own_end = transport.get_extra_info("socket")
                own_end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_TIME_WAIT)
                transport.abort()

        await asyncio.gather(*(one_after_another() for _ in range(at_once)))

    async def _visit(self, connection: Connection, token: str) -> None:
        async def ask(request: bytes, *allowed: int) -> bytes:
            status, body = await connection.ask(request)
            self.statuses[status] += 1
            require(status in allowed, f"{request[:60]!r} got {status}: {body[:200]!r}")
            return body

        path = f"/api/v1/sales/{self.sale_id}/purchases"
        if self.opening:
            own = requests.as_buyer(token, f"/api/v1/orders?sale={self.sale_id}")
            for request in (*self.opening, own):
                await ask(request, 200)
        result = json.loads(await ask(requests.purchase(token, path, token[-36:]), 202, 409))
        if order_id := result.get("order_id"):
            wait_s = POLL_S
            while result["state"] == "queued":
                await asyncio.sleep(wait_s)
                result = json.loads(await ask(requests.as_buyer(token, f"{path}/{order_id}"), 200))
                wait_s = min(2, wait_s * 1.5)
            order = json.loads(
                await ask(requests.as_buyer(token, f"/api/v1/orders/{order_id}"), 200)
            )
            payment = json.loads(await ask(requests.callback(self.payment_secret, order), 200))
            self.payments[payment["state"]] += 1
