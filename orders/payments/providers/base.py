"""Every provider implements the interface here: verify a notification, read it, and answer it.

The checks that several providers share are here too.
"""

import base64
import contextlib
import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.hashes import SHA256

from inventory.common.errors import Code, Problem
from inventory.common.ids import parse_id
from orders.models import Notice, Payment
from orders.payments.facts import Callback, read_facts

TOLERANCE_S = 300
Headers = Mapping[str, str]


class Reply(NamedTuple):
    content_type: bytes
    body: bytes


def json_reply(document: object) -> Reply:
    return Reply(b"application/json", msgspec.json.encode(document))


class Provider:
    name: str  # A payment stores this name as its `provider`.
    settings: tuple[str, ...]  # The provider's route is a 404 until these settings are set.
    answers_within_s: float = 2  # After this long, a recorded payment is acknowledged as it is.

    def verify(self, headers: Headers, body: bytes) -> None:
        """Raise Problem unless the signature is valid."""
        raise NotImplementedError

    def read(self, headers: Headers, body: bytes) -> list[Callback]:
        """Return the callbacks of use to Seckill, or raise Problem or ValueError if unreadable."""
        raise NotImplementedError

    def success(self, recorded: Payment | Notice | None) -> Reply:
        raise NotImplementedError

    def failure(self, problem: Problem) -> Reply | None:
        """Return the refusal in the provider's own form, or None to send problem details."""
        return None

    def callbacks(self, kind: str, order: object, **facts: object) -> list[Callback]:
        """Read one callback, or none if `order` is no number and so names some other order."""
        order_id = parse_id(str(order))
        if order_id is None:
            return []
        return [read_facts(kind, {"order_id": str(order_id), **facts})._replace(provider=self.name)]


def forged() -> Problem:
    return Problem(Code.UNAUTHENTICATED, "The signature is not valid, or is too old.")


def is_fresh(timestamp: str) -> bool:
    seconds = parse_id(timestamp)
    return seconds is not None and abs(time.time() - seconds) <= TOLERANCE_S


def is_signed_by(keys: Iterable[Any], signature: str, message: bytes) -> bool:
    """Check a SHA256withRSA signature, which Alipay and WeChat Pay both use."""
    for key in keys:
        with contextlib.suppress(InvalidSignature, ValueError):
            key.verify(base64.b64decode(signature), message, PKCS1v15(), SHA256())
            return True
    return False


def other_merchant(field: str, value: object) -> Problem:
    return Problem(Code.FORBIDDEN, f"The {field} {value!a} is not in Seckill's settings.")
