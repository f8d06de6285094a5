"""What the stand-ins share: trades, a page on which a buyer pays, and ways to misbehave."""

import base64
import contextlib
import functools
import html
import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl

import httpx
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256

from seckill.devstack.ports import LOOPBACK


class Call(NamedTuple):
    method: str
    target: str
    headers: Any
    body: bytes
    address: str = ""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(f"{self.target.partition('?')[2]}&{self.body.decode()}"))


class Answer(NamedTuple):
    status: int
    body: bytes = b""
    headers: dict[str, str] = {}


def as_json(status: int, document: object) -> Answer:
    return Answer(status, json.dumps(document).encode(), {"Content-Type": "application/json"})


@dataclass
class Trade:
    name: str
    order_id: str
    minor_units: int
    expires_at: float
    return_url: str = ""
    notify_url: str = ""
    terms: dict[str, Any] = field(default_factory=dict)  # As the request that opened it gave them.
    status: str = "open"  # Or processing, paid or closed.
    paid_at: float = 0
    refunds: dict[str, int] = field(default_factory=dict)  # By ID. One that has failed is 0.
    lost: int = 0  # A dispute took this much.

    @property
    def state(self) -> str:
        return "closed" if self.status == "open" and time.time() > self.expires_at else self.status


class StandIn(ThreadingHTTPServer):
    request_queue_size = 256
    name: str

    def __init__(self, host: str = LOOPBACK) -> None:
        super().__init__((host, 0), _Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.trades: dict[str, Trade] = {}
        self.lock = threading.RLock()
        self.calls: list[tuple[float, str]] = []  # The time and the path of each call to the API.
        self.lost = 0
        # The rest makes it misbehave.
        self.loses_notification: Callable[[], bool] = lambda: False
        self.thawed = threading.Event()  # While this is clear, a call is neither run nor answered.
        self.thawed.set()
        self.status = 0  # If this is set, it is the answer to every call.
        self.limit_per_s = 0
        self.limited = 0
        self.before: Callable[[Call], object] = lambda call: None
        self.after: Callable[[Call], object] = lambda call: None  # The answer is not sent yet.
        self._client = httpx.Client(trust_env=False, verify=False, timeout=30)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.thawed.set()
        self.shutdown()
        self.server_close()
        self._client.close()

    @property
    def settings(self) -> dict[str, str]:
        """The settings with which Seckill uses this stand-in."""
        raise NotImplementedError

    def api(self, call: Call) -> Answer:
        raise NotImplementedError

    def notification(self, trade: Trade) -> tuple[str, dict[str, str]]:
        """The body and the headers that tell of a trade's payment."""
        raise NotImplementedError

    def refund(self, trade: Trade, minor_units: int) -> list[tuple[str, dict[str, str]]]:
        """Gives money back, and returns the notifications of that, which the caller sends."""
        name = f"{self.name}_refund_{trade.name}_{len(trade.refunds) + 1}"
        trade.refunds[name] = minor_units
        return self.refund_notifications(trade, name)

    def refund_notifications(self, trade: Trade, name: str) -> list[tuple[str, dict[str, str]]]:
        raise NotImplementedError

    def visit(self, url: str) -> Trade | None:
        """Finds the trade of a link, as the buyer's browser or app would."""
        return self.trades.get(url.partition("/pay/")[2].partition("?")[0])

    def pay(self, url: str) -> bool:
        """Pays by a checkout's link, and says whether the money was taken."""
        with self.lock:
            trade = self.visit(url)
            if trade is None or trade.state != "open":
                return False
            trade.status, trade.paid_at = "paid", time.time()
        self.notify(trade)
        return True

    def notify(self, trade: Trade) -> None:
        """Sends the notification once. No repeat comes soon enough to matter."""
        if self.loses_notification():
            self.lost += 1
            return
        body, headers = self.notification(trade)
        with contextlib.suppress(httpx.TransportError):
            self._client.post(trade.notify_url, content=body, headers=headers)

    def answer(self, call: Call) -> Answer:
        if self.is_page(call):
            return self._page(call)
        now = time.monotonic()
        self.calls.append((now, call.path))
        self.thawed.wait()
        in_last_second = sum(at > now - 1 for at, _ in self.calls[-self.limit_per_s - 1 :])
        if self.limit_per_s and in_last_second > self.limit_per_s:
            self.limited += 1
            return as_json(429, {})
        self.before(call)
        with self.lock:
            answer = as_json(self.status, {}) if self.status else self.api(call)
        self.after(call)
        return answer

    def is_page(self, call: Call) -> bool:
        return call.path.startswith("/pay/")

    def _page(self, call: Call) -> Answer:
        with self.lock:
            trade = self.visit(call.target)
        if trade and call.method == "GET" and (refusal := self.refusal_of_a_visit(trade, call)):
            return Answer(403, refusal.encode())
        if trade and call.method == "POST" and self.pay(call.target):
            return Answer(303, headers={"Location": self.way_back(trade, call)})
        page = "<p>This checkout is over.</p>"
        if trade and trade.state == "open":
            page = f'<p id="total">{trade.minor_units}</p><form method="post"><button>Pay</button>'
        title = f"<title>{html.escape(self.name)}</title>"
        return Answer(200, (title + page).encode(), {"Content-Type": "text/html"})

    def refusal_of_a_visit(self, trade: Trade, call: Call) -> str:
        return ""

    def way_back(self, trade: Trade, call: Call) -> str:
        return trade.return_url


class _Handler(BaseHTTPRequestHandler):
    server: StandIn
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # An answer is one write, or its second part would wait for an acknowledgement.

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def finish(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().finish()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        answer = self.server.answer(
            Call(self.command, self.path, self.headers, body, self.client_address[0])
        )
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": str(len(answer.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    do_GET = do_POST

    def log_message(self, *args: Any) -> None:
        pass


class KeyPair:
    def __init__(self) -> None:
        self._key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        self.private = self._key.private_bytes(pem, *plain).decode()
        info = serialization.PublicFormat.SubjectPublicKeyInfo
        self.public = self._key.public_key().public_bytes(pem, info).decode()

    def sign(self, message: str) -> str:
        signature = self._key.sign(message.encode(), padding.PKCS1v15(), SHA256())
        return base64.b64encode(signature).decode()

    def has_signed(self, message: str, signature: str) -> bool:
        try:
            raw = base64.b64decode(signature)
            self._key.public_key().verify(raw, message.encode(), padding.PKCS1v15(), SHA256())
        except (InvalidSignature, ValueError):
            return False
        return True


@functools.cache
def keys_of(owner: str) -> KeyPair:
    return KeyPair()
