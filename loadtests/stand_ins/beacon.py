"""A stand-in for a relay of drand's quicknet, written from the docs of its HTTP API.

It signs its rounds as drand does, but with a key of its own, which no setting makes Seckill trust.
A test puts `public_key` in place of quicknet's, within its own process.
"""

import hashlib
import json
import re
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from py_arkworks_bls12381 import G1Point, G2Point, Scalar

CHAIN = "52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971"
GENESIS_TIME, PERIOD = 1692803367, 3
TAG = b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_"


class BeaconStandIn(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._secret = Scalar.from_be_bytes_mod_order(secrets.token_bytes(64))
        self.public_key = (G2Point() * self._secret).to_compressed_bytes().hex()
        self.served: list[int] = []  # It has given out these rounds.
        self.status = 200
        self.changes: dict[str, object] = {}  # These replace fields of its answers.
        self.ahead_s = 0  # Its clock is ahead by this much.

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def signature_of(self, number: int) -> str:
        message = G1Point.hash_to_curve(hashlib.sha256(number.to_bytes(8)).digest(), TAG)
        return (message * self._secret).to_compressed_bytes().hex()

    def answer(self, path: str) -> tuple[int, dict[str, object]]:
        if not (found := re.fullmatch(f"/{CHAIN}/public/([0-9]+)", path)):
            return 404, {}
        number = int(found[1])
        if GENESIS_TIME + PERIOD * (number - 1) > time.time() + self.ahead_s:
            return 425, {}
        self.served.append(number)
        signature = self.signature_of(number)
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
