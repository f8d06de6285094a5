"""A stand-in for a relay of drand's quicknet, written from the docs of its HTTP API.

A round's `randomness` is the SHA-256 of its `signature`, as at drand. But the signatures are random
bytes, and no BLS signatures.
"""

import hashlib
import json
import re
import secrets
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

CHAIN = "52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971"
GENESIS_TIME, PERIOD = 1692803367, 3


class BeaconStandIn(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.signatures: defaultdict[int, str] = defaultdict(lambda: secrets.token_hex(48))
        self.status = 200
        self.changes: dict[str, object] = {}  # These replace fields of its answers.
        self.ahead_s = 0  # Its clock is ahead by this much.

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, path: str) -> tuple[int, dict[str, object]]:
        if not (found := re.fullmatch(f"/{CHAIN}/public/([0-9]+)", path)):
            return 404, {}
        number = int(found[1])
        if GENESIS_TIME + PERIOD * (number - 1) > time.time() + self.ahead_s:
            return 425, {}
        signature = self.signatures[number]
        randomness = hashlib.sha256(bytes.fromhex(signature)).hexdigest()
        fields = {"round": number, "randomness": randomness, "signature": signature}
        return self.status, fields | self.changes


class _Handler(BaseHTTPRequestHandler):
    server: BeaconStandIn

    def do_GET(self) -> None:
        status, document = self.server.answer(self.path)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_: object) -> None:
        pass
