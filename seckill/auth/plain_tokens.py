"""A shortcut past PyJWT for the commonest token: HS256, with nothing unusual about it.

PyJWT takes longer over one token than the rest of the gate does over a purchase. This module only
ever accepts. Whatever it is not sure of goes to PyJWT, which alone refuses.
"""

import base64
import hmac
import time

import msgspec

EARLY_S = 30  # A token may be used this long before its `nbf`, since clocks differ.


def _encode(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")


_HEADERS = {
    _encode(header)
    for header in (
        b'{"alg":"HS256","typ":"JWT"}',
        b'{"typ":"JWT","alg":"HS256"}',
        b'{"alg":"HS256"}',
    )
}


class _Claims(msgspec.Struct):
    sub: str | int
    aud: str | list[str]
    exp: int
    nbf: int = 0
    iss: str = ""
    jti: str = ""


_decode_claims = msgspec.json.Decoder(_Claims).decode


class PlainTokens:
    def __init__(self, secret: bytes, audiences: list[str], issuer: str | None) -> None:
        self._keyed = hmac.new(secret, digestmod="sha256")
        self._audiences = [*audiences, *([audience] for audience in audiences)]
        self._issuer = issuer

    def subject(self, token: bytes) -> str | int | None:
        signed, _, signature = token.rpartition(b".")
        header, _, payload = signed.partition(b".")
        mac = self._keyed.copy()
        mac.update(signed)
        if header not in _HEADERS or not hmac.compare_digest(_encode(mac.digest()), signature):
            return None
        try:
            claims = _decode_claims(base64.urlsafe_b64decode(payload + b"=="))
        except (ValueError, RecursionError):
            return None
        is_ours = claims.aud in self._audiences and self._issuer in (None, claims.iss)
        return claims.sub if is_ours and claims.nbf - EARLY_S <= time.time() < claims.exp else None
