"""Buyers' tokens: the shop's, and those that /sessions issues."""

import base64
import functools
import json
from datetime import datetime, timedelta
from typing import Any

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone
from django.utils.crypto import salted_hmac

from inventory.common.errors import Code, Problem
from inventory.common.text import is_storable
from inventory.models import MAX_BUYER_LENGTH
from seckill.auth.plain_tokens import PlainTokens

AUDIENCE = "seckill"
SESSION_PREFIX = "seckill:"  # No token of the shop may name such a buyer.
SESSION_LIFETIME = timedelta(hours=12)
MAX_TOKEN_BYTES = 8192
_CURVES = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512", "secp256k1": "ES256K"}
# A shop's clock may run ahead of ours, and its user IDs may be JSON numbers.
_DECODER = jwt.PyJWT({"require": ["exp", "sub"], "verify_iat": False, "verify_sub": False})


def derived_key(purpose: str) -> bytes:
    return salted_hmac(f"seckill.{purpose}", "", algorithm="sha256").digest()


def issue_session(subject: str) -> tuple[str, str, datetime]:
    """A token, the buyer that it names, and its end."""
    buyer, expires_at = SESSION_PREFIX + subject, timezone.now() + SESSION_LIFETIME
    claims = {"sub": buyer, "aud": AUDIENCE, "exp": expires_at}
    return jwt.encode(claims, derived_key("sessions"), "HS256"), buyer, expires_at


def verify_buyer(authorization: bytes) -> str:
    """The buyer that an Authorization header proves, or Problem."""
    scheme, _, token = authorization.strip().partition(b" ")
    if scheme.lower() != b"bearer" or len(token) > MAX_TOKEN_BYTES:
        raise Problem(Code.UNAUTHENTICATED, "Send the header Authorization: Bearer <token>.")
    if settings.SECKILL_JWT_SECRET:
        subject = _plain_tokens(settings.SECKILL_JWT_SECRET).subject(token)
        if subject is not None:
            return _buyer(subject, is_session=False)
    for key, algorithm, is_session in verifying_keys():
        try:
            claims = _DECODER.decode(token.lstrip(), key, [algorithm], audience=AUDIENCE)
        except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
            continue
        except (jwt.PyJWTError, TypeError, ValueError, OverflowError) as error:
            raise Problem(Code.UNAUTHENTICATED, f"The token is not valid: {error!a}") from error
        return _buyer(claims["sub"], is_session)
    raise Problem(Code.UNAUTHENTICATED, "The token's signature is not valid.")


def claims_of(verified: bytes) -> dict[str, Any]:
    """All that an Authorization header says, once `verify_buyer` has accepted it."""
    return json.loads(base64.urlsafe_b64decode(verified.split(b".")[1] + b"=="))


@functools.cache
def _plain_tokens(secret: str) -> PlainTokens:
    return PlainTokens(secret.encode(), AUDIENCE)


def _buyer(subject: object, is_session: bool) -> str:
    buyer = str(subject) if type(subject) is int else subject
    if (
        not isinstance(buyer, str)
        or not 0 < len(buyer) <= MAX_BUYER_LENGTH
        or not is_storable(buyer)
    ):
        detail = f"The token's sub must be text of 1 to {MAX_BUYER_LENGTH} characters."
        raise Problem(Code.UNAUTHENTICATED, detail)
    if buyer.startswith(SESSION_PREFIX) != is_session:
        raise Problem(Code.UNAUTHENTICATED, f"A sub starting with {SESSION_PREFIX} is reserved.")
    return buyer


@functools.cache
def verifying_keys() -> list[tuple[Any, str, bool]]:
    """Each key with the one algorithm that it verifies, and whether it is our own."""
    keys: list[tuple[Any, str, bool]] = []
    if secret := settings.SECKILL_JWT_SECRET:
        keys.append((_shared_secret(secret), "HS256", False))
    if pem := settings.SECKILL_JWT_PUBLIC_KEY:
        keys.append((*_public_key(pem), False))
    return [*keys, (derived_key("sessions"), "HS256", True)]


def _shared_secret(secret: str) -> bytes:
    try:
        return jwt.get_algorithm_by_name("HS256").prepare_key(secret)
    except jwt.InvalidKeyError as error:
        # Whoever knows a public key could sign with it.
        raise ImproperlyConfigured(
            "SECKILL_JWT_SECRET holds a key, not a secret. Put it in SECKILL_JWT_PUBLIC_KEY."
        ) from error


def _public_key(pem: str) -> tuple[Any, str]:
    refusal = ImproperlyConfigured(
        "SECKILL_JWT_PUBLIC_KEY must be a public key in PEM form: "
        "RSA, P-256, P-384, P-521, secp256k1, Ed25519 or Ed448."
    )
    try:
        key = load_pem_public_key(pem.replace("\\n", "\n").encode())
    except (ValueError, UnsupportedAlgorithm) as error:
        raise refusal from error
    match key:
        case rsa.RSAPublicKey():
            return key, "RS256"
        case ec.EllipticCurvePublicKey() if key.curve.name in _CURVES:
            return key, _CURVES[key.curve.name]
        case ed25519.Ed25519PublicKey() | ed448.Ed448PublicKey():
            return key, "EdDSA"
    raise refusal
