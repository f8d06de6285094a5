"""Verifies the commonest token, a plain HS256 one, without PyJWT.

PyJWT takes longer over one token than the rest of the gate does over a purchase. This module only
ever accepts. Whatever it is not sure of goes to PyJWT, which alone refuses.
"""

import binascii
import hmac
import time
from operator import attrgetter
from typing import Any

import msgspec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

EARLY_S = 30  # A token may be used this long before its `nbf`, since clocks differ.
_TO_URL, _FROM_URL = bytes.maketrans(b"+/", b"-_"), bytes.maketrans(b"-_", b"+/")


def _encode(data: bytes) -> bytes:
    return binascii.b2a_base64(data).translate(_TO_URL, b"=\n")


_HEADERS = {
    _encode(header)
    for header in (
        b'{"alg":"HS256","typ":"JWT"}',
        b'{"typ":"JWT","alg":"HS256"}',
        b'{"alg":"HS256"}',
    )
}


class _Fields(msgspec.Struct):
    aud: str | list[str]
    exp: int
    nbf: int = 0
    iss: str = ""
    jti: str = ""
    # Each of the rest can mark an anonymous user.
    sub: str | int | None = None
    is_anonymous: bool = False
    amr: tuple[Any, ...] = ()
    firebase: None = None  # A token that has this field fails to decode, and goes to PyJWT.


class PlainTokens:
    def __init__(self, secret: bytes, audiences: list[str], issuer: str | None, field: str) -> None:
        """`field` is the token's claim that names the buyer."""
        named: Any = [] if field == "sub" else [("buyer", str | int, msgspec.field(name=field))]
        self._buyer_of = attrgetter("buyer" if named else "sub")
        fields = msgspec.defstruct("Fields", named, bases=(_Fields,), kw_only=True)
        self._decode = msgspec.json.Decoder(fields).decode
        self._keyed = HMAC(secret, SHA256())  # This HMAC is copied faster than the standard one.
        self._audiences = [*audiences, *([audience] for audience in audiences)]
        self._issuer = issuer

    def subject(self, token: bytes) -> str | int | None:
        signed, _, signature = token.rpartition(b".")
        header, _, payload = signed.partition(b".")
        mac = self._keyed.copy()
        mac.update(signed)
        if header not in _HEADERS or not hmac.compare_digest(_encode(mac.finalize()), signature):
            return None
        try:
            fields: Any = self._decode(binascii.a2b_base64(payload.translate(_FROM_URL) + b"=="))
        except (ValueError, RecursionError):
            return None
        is_ours = fields.aud in self._audiences and self._issuer in (None, fields.iss)
        is_current = fields.nbf - EARLY_S <= time.time() < fields.exp
        if fields.is_anonymous or "unauthenticated" in fields.amr or "anon@" in str(fields.sub):
            return None
        return self._buyer_of(fields) if is_ours and is_current else None
