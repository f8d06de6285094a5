"""The shop's end of the webhooks, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from standardwebhooks import Webhook

from seckill.devstack.ports import LOOPBACK


class WebhookEndpoint(ThreadingHTTPServer):
    """Keeps each event whose signature holds. Answers with `status` while `answering` is set."""

    def __init__(self, secret: str) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}/hook"
        self.signer = Webhook(secret)
        self.received: list[tuple[str, dict[str, Any]]] = []
        self.status = 204
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.answering.set()
        self.shutdown()
        self.server_close()

    def heard(self, event_type: str) -> set[str]:
        """The IDs of the orders that such events were about."""
        return {event["data"]["id"] for _, event in self.received if event["type"] == event_type}


class _Handler(BaseHTTPRequestHandler):
    server: WebhookEndpoint

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.signer.verify(body, dict(self.headers))
        self.server.received.append((self.headers["webhook-id"], json.loads(body)))
        self.server.answering.wait()
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *args: Any) -> None:
        pass
