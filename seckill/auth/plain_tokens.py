"""Verifies a plain token without PyJWT's reading of it, which takes longer than a whole purchase.

This module only ever accepts. Whatever it is not sure of goes to PyJWT, which alone refuses. It
never reads a token's header: its caller must know that this header, byte for byte, is good.
"""

import binascii
import hmac
import time
from operator import attrgetter
from typing import Any

import jwt
import msgspec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

EARLY_S = 30  # A token may be used this long before its `nbf`, since clocks differ.
_TO_URL, _FROM_URL = bytes.maketrans(b"+/", b"-_"), bytes.maketrans(b"-_", b"+/")


def _encode(data: bytes) -> bytes:
    return binascii.b2a_base64(data).translate(_TO_URL, b"=\n")


def _decode(text: bytes) -> bytes:
    return binascii.a2b_base64(text.translate(_FROM_URL) + b"==")


HS256_HEADERS = {
    _encode(header)
    for header in (
        b'{"alg":"HS256","typ":"JWT"}',
        b'{"typ":"JWT","alg":"HS256"}',
        b'{"alg":"HS256"}',
    )
}


class _Firebase(msgspec.Struct):
    sign_in_provider: str = ""


class _Fields(msgspec.Struct):
    exp: int
    nbf: int = 0
    iss: str = ""
    jti: str = ""
    aud: str | list[str] | msgspec.UnsetType = msgspec.UNSET
    azp: str | None = None
    client_id: str | None = None
    # Each of the rest can mark an anonymous user.
    sub: str | int | None = None
    is_anonymous: bool = False
    amr: tuple[Any, ...] = ()
    firebase: _Firebase | None = None


def _is_marked_anonymous(fields: _Fields) -> bool:
    provider = fields.firebase and fields.firebase.sign_in_provider
    return "unauthenticated" in fields.amr or provider == "anonymous"


class PlainTokens:
    def __init__(
        self, key: Any, algorithm: str, audiences: list[str], issuer: str | None, field: str
    ) -> None:
        """`field` is the token's claim that names the buyer."""
        is_read = field in _Fields.__struct_fields__
        named: Any = [] if is_read else [("buyer", str | int, msgspec.field(name=field))]
        self._buyer_of = attrgetter(field if is_read else "buyer")
        fields = msgspec.defstruct("Fields", named, bases=(_Fields,), kw_only=True)
        self._read = msgspec.json.Decoder(fields).decode
        self._audiences, self._usual_audience = frozenset(audiences), next(iter(audiences), None)
        self._issuer = issuer
        self._key, self._algorithm = key, jwt.get_algorithm_by_name(algorithm)
        # This HMAC is copied faster than the standard one.
        self._keyed = HMAC(key, SHA256()) if algorithm == "HS256" else None

    def verify(self, token: bytes) -> tuple[object, int] | None:
        """Returns what names the token's buyer, and the time at which it expires."""
        signed, _, signature = token.rpartition(b".")
        try:
            if self._keyed:
                mac = self._keyed.copy()
                mac.update(signed)
                if not hmac.compare_digest(_encode(mac.finalize()), signature):
                    return None
            elif not self._has_signed(signed, signature):
                return None
            fields: Any = self._read(_decode(signed.partition(b".")[2]))
        except (ValueError, RecursionError):
            return None
        is_ours = fields.aud == self._usual_audience or self._has_our_audience(fields)
        if not is_ours or (self._issuer is not None and fields.iss != self._issuer):
            return None
        if (fields.amr or fields.firebase) and _is_marked_anonymous(fields):
            return None
        if fields.is_anonymous or "anon@" in str(fields.sub):
            return None
        is_current = fields.nbf - EARLY_S <= time.time() < fields.exp
        return (self._buyer_of(fields), fields.exp) if is_current else None

    def _has_our_audience(self, fields: Any) -> bool:
        named = fields.client_id if fields.aud is msgspec.UNSET else fields.aud
        names = named if type(named) is list else [named]
        return fields.azp in self._audiences or not self._audiences.isdisjoint(names)

    def _has_signed(self, signed: bytes, signature: bytes) -> bool:
        raw = _decode(signature)
        return _encode(raw) == signature and self._algorithm.verify(signed, self._key, raw)
