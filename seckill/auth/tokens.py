"""Verifies buyers' tokens, which come from the shop, its identity provider or /sessions.

Every purchase needs this, so the cheapest way is tried first: the shortcut for plain HS256 tokens,
then the tokens that were verified before, then the shortcut for a header that PyJWT has accepted,
and only then PyJWT. Each key verifies one algorithm, so a token cannot choose a weaker one.
"""

import base64
import contextlib
import functools
import json
import re
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone
from django.utils.crypto import salted_hmac

from inventory.common.errors import Code, Problem
from inventory.common.keyring import public_keys
from inventory.common.text import is_storable
from inventory.models import MAX_BUYER_LENGTH
from inventory.presale import find_field
from seckill.auth.jwks import doubt_keys, known_keys
from seckill.auth.plain_tokens import EARLY_S, HS256_HEADERS, PlainTokens
from seckill.auth.verified import MAX_HEADERS, Verified

SESSION_AUDIENCE = "seckill"
SESSION_PREFIX = "seckill:"  # No token of the shop may name such a buyer.
SESSION_LIFETIME = timedelta(hours=12)
MAX_TOKEN_BYTES = 16 * 1024
_CURVES = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512", "secp256k1": "ES256K"}
# A shop's clock may run ahead of ours, and its user IDs may be JSON numbers.
_DECODER = jwt.PyJWT(
    {"require": ["exp"], "verify_iat": False, "verify_sub": False, "verify_aud": False}
)
_verified = Verified(None, None)


class Key(NamedTuple):
    key: Any
    algorithm: str  # The key verifies only this algorithm.
    issuer: str | None = None
    is_session: bool = False


def derived_keys(purpose: str) -> list[bytes]:
    """Derives keys from the secret key and its fallbacks. The first signs, and all verify."""
    return [
        salted_hmac(f"seckill.{purpose}", "", secret, algorithm="sha256").digest()
        for secret in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    ]


def issue_session(
    subject: str, lifetime: timedelta = SESSION_LIFETIME, /, **fields: object
) -> tuple[str, str, datetime]:
    """Returns a new token, the buyer that it names, and the time at which it expires."""
    buyer, expires_at = SESSION_PREFIX + subject, timezone.now() + lifetime
    fields |= {"sub": buyer, "aud": SESSION_AUDIENCE, "exp": expires_at}
    return jwt.encode(fields, derived_keys("sessions")[0], "HS256"), buyer, expires_at


def verify_buyer(authorization: bytes) -> str:
    """Returns the buyer that an Authorization header proves, or raises Problem."""
    scheme, _, token = authorization.strip().partition(b" ")
    if scheme.lower() != b"bearer":
        raise Problem(Code.UNAUTHENTICATED, "Send the header Authorization: Bearer <token>.")
    if len(token) > MAX_TOKEN_BYTES:
        raise Problem(Code.UNAUTHENTICATED, f"A token may have {MAX_TOKEN_BYTES:,} bytes.")
    header = token.partition(b".")[0]
    if header in HS256_HEADERS:
        for shortcut, is_session in _shortcuts():
            if found := shortcut.verify(token):
                return _buyer(found[0], is_session)
    verified = _verified_under_the_present_keys()
    if buyer := verified.buyer(token):
        return buyer
    shortcut, is_session = verified.headers.get(header, (None, False))
    if not (shortcut and (found := shortcut.verify(token))):
        found, key = _verify_fully(token.lstrip())
        is_session = key.is_session
        if not shortcut and len(verified.headers) < MAX_HEADERS:
            verified.headers[header] = _shortcut_for(key)
    verified.add(token, buyer := _buyer(found[0], is_session), found[1])
    return buyer


def _verified_under_the_present_keys() -> Verified:
    global _verified
    own, providers, verified = verifying_keys(), known_keys(settings.SECKILL_JWKS_URL), _verified
    if verified.own_keys is not own or verified.providers_keys is not providers:
        verified = _verified = Verified(own, providers)
    return verified


def _verify_fully(token: bytes) -> tuple[tuple[object, int], Key]:
    """Verifies the token with PyJWT. Returns what a shortcut would, and the key that signed it."""
    try:
        for key in _candidates(token):
            with contextlib.suppress(jwt.InvalidSignatureError):
                fields = _decode(token, key)
                return (find_field(fields, _buyer_field(key.is_session)), int(fields["exp"])), key
    except (jwt.PyJWTError, TypeError, ValueError, OverflowError) as error:
        raise Problem(Code.UNAUTHENTICATED, f"The token is not valid: {error!a}") from error
    raise Problem(Code.UNAUTHENTICATED, "The token's signature is not valid.")


def _candidates(token: bytes) -> Iterator[Key]:
    header = jwt.get_unverified_header(token)
    algorithm, url = str(header.get("alg")), settings.SECKILL_JWKS_URL
    yield from (key for key in verifying_keys() if key.algorithm == algorithm)
    if not url or algorithm[:2] not in ("RS", "PS", "ES", "Ed"):
        return
    if (keys := known_keys(url)) is None:  # A 401 would sign the buyer out.
        raise Problem(Code.UNAVAILABLE, "The identity provider's keys have not come yet.")
    for kid, key, algorithms in keys:
        if algorithm in algorithms and header.get("kid") in (kid, None):
            yield Key(key, algorithm, settings.SECKILL_JWT_ISSUER)
    if doubt_keys(url):  # This is reached only if no key has verified the token.
        raise Problem(Code.UNAVAILABLE, "The token may have a new key. The keys are being fetched.")


def _decode(token: bytes, key: Key) -> dict[str, Any]:
    fields = _DECODER.decode(token, key.key, [key.algorithm], issuer=key.issuer, leeway=EARLY_S)
    if int(fields["exp"]) <= time.time():  # The leeway is for `nbf` alone.
        raise jwt.ExpiredSignatureError("Signature has expired")
    # Some providers' access tokens name the client that asked for them, in `client_id` or `azp`.
    named = fields.get("aud", fields.get("client_id"))
    names = [*(named if isinstance(named, list) else [named]), fields.get("azp")]
    if not any(each in _audiences(key) for each in names):
        raise jwt.InvalidAudienceError("Neither its aud nor its azp is in SECKILL_JWT_AUDIENCE")
    if _is_anonymous(fields):
        raise jwt.InvalidTokenError("Its user is anonymous, and anyone can make such users")
    return fields


def _is_anonymous(fields: dict[str, Any]) -> bool:
    """Knows how Supabase, Firebase, Auth0 and Cognito, in that order, mark an anonymous user."""
    methods = fields.get("amr")
    marks = (
        str(fields.get("is_anonymous")).lower() in ("true", "1"),
        find_field(fields, "firebase.sign_in_provider") == "anonymous",
        re.fullmatch(r"anon@[^.]+", str(fields.get("sub"))),  # An email address has a dot.
        isinstance(methods, list) and "unauthenticated" in methods,
    )
    return any(marks)


def fields_of(verified: bytes) -> dict[str, Any]:
    """Returns the token's fields from an Authorization header that `verify_buyer` accepted."""
    return json.loads(base64.urlsafe_b64decode(verified.split(b".")[1] + b"=="))


@functools.cache
def _shortcuts() -> list[tuple[PlainTokens, bool]]:
    return [_shortcut_for(key) for key in verifying_keys() if key.algorithm == "HS256"]


def _shortcut_for(key: Key) -> tuple[PlainTokens, bool]:
    """Returns a key's shortcut, and whether that key signs sessions."""
    field = _buyer_field(key.is_session)
    return PlainTokens(key.key, key.algorithm, _audiences(key), key.issuer, field), key.is_session


def _audiences(key: Key) -> list[str]:
    return [SESSION_AUDIENCE] if key.is_session else settings.SECKILL_JWT_AUDIENCE


def _buyer_field(is_session: bool) -> str:
    return "sub" if is_session else settings.SECKILL_JWT_BUYER_CLAIM


def _buyer(subject: object, is_session: bool) -> str:
    buyer = str(subject) if type(subject) is int else subject
    if (
        not isinstance(buyer, str)
        or not 0 < len(buyer) <= MAX_BUYER_LENGTH
        or not is_storable(buyer)
    ):
        field = _buyer_field(is_session)
        detail = f"The token's {field} must be text of 1 to {MAX_BUYER_LENGTH} characters."
        raise Problem(Code.UNAUTHENTICATED, detail)
    if buyer.startswith(SESSION_PREFIX) != is_session:
        raise Problem(Code.UNAUTHENTICATED, f"A name starting with {SESSION_PREFIX} is reserved.")
    return buyer


@functools.cache
def verifying_keys() -> list[Key]:
    """Returns the settings' keys. The shop's keys check the issuer only without a provider."""
    issuer = None if settings.SECKILL_JWKS_URL else settings.SECKILL_JWT_ISSUER
    secrets = filter(None, [settings.SECKILL_JWT_SECRET, *settings.SECKILL_JWT_SECRET_FALLBACKS])
    keys = [Key(_shared_secret(secret), "HS256", issuer) for secret in secrets]
    if text := settings.SECKILL_JWT_PUBLIC_KEY:
        try:
            keys += [Key(key, _algorithm_of(key), issuer) for key in public_keys(text)]
        except ValueError as error:
            raise ImproperlyConfigured(
                "SECKILL_JWT_PUBLIC_KEY must be public keys in PEM form: "
                "RSA, P-256, P-384, P-521, secp256k1, Ed25519 or Ed448."
            ) from error
    return keys + [Key(key, "HS256", is_session=True) for key in derived_keys("sessions")]


def _shared_secret(secret: str) -> bytes:
    try:
        return jwt.get_algorithm_by_name("HS256").prepare_key(secret)
    except jwt.InvalidKeyError as error:
        # Whoever knows a public key could sign with it.
        raise ImproperlyConfigured(
            "SECKILL_JWT_SECRET holds a key, not a secret. Put it in SECKILL_JWT_PUBLIC_KEY."
        ) from error


def _algorithm_of(key: Any) -> str:
    match key:
        case rsa.RSAPublicKey():
            return "RS256"
        case ec.EllipticCurvePublicKey() if key.curve.name in _CURVES:
            return _CURVES[key.curve.name]
        case ed25519.Ed25519PublicKey() | ed448.Ed448PublicKey():
            return "EdDSA"
    raise ValueError
