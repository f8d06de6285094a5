"""The shop's end of the webhooks."""

import contextlib
import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from standardwebhooks import Webhook

from seckill.devstack.ports import LOOPBACK


class WebhookEndpoint(ThreadingHTTPServer):
    """Keeps each event whose signature holds, and answers with `status` and `answer_headers`.

    If `dribbles` is true for an event, the answer comes a byte at a time and never ends.
    """

    request_queue_size = 64

    def __init__(self, secret: str, host: str = LOOPBACK) -> None:
        super().__init__((host, 0), _Handler)
        self.url = f"http://{host}:{self.server_port}/hook"
        self.signer = Webhook(secret)
        self.received: list[tuple[str, dict[str, Any]]] = []
        self.status = 204
        self.answer_headers: dict[str, str] = {}
        self.dribbles: Callable[[dict[str, Any]], bool] = lambda event: False
        self.connections: set[int] = set()
        self.closing = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def heard(self, event_type: str) -> set[str]:
        """The IDs of the orders that such events were about."""
        return {event["data"]["id"] for _, event in self.received if event["type"] == event_type}


class _Handler(BaseHTTPRequestHandler):
    server: WebhookEndpoint
    protocol_version = "HTTP/1.1"

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        length = int(self.headers["content-length"])
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionError("The sender died.")
        self.server.signer.verify(body, dict(self.headers))
        event = json.loads(body)
        self.server.connections.add(self.client_address[1])
        self.server.received.append((self.headers["webhook-id"], event))
        if self.server.dribbles(event):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not self.server.closing.wait(0.2):
                self.wfile.write(b"z")
            self.close_connection = True
            return
        self.send_response(self.server.status)
        for name, value in {**self.server.answer_headers, "Content-Length": "0"}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *args: Any) -> None:
        pass
