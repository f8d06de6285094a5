"""What a process must have before it starts, and what it warns about."""

import base64
import logging

from cryptography.hazmat.primitives.asymmetric import rsa
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from seckill.auth.tokens import verifying_keys

logger = logging.getLogger(__name__)

MIN_KEY_BYTES = 32  # RFC 7518, for HS256.
MIN_WEBHOOK_KEY_BYTES = 24  # Standard Webhooks.
MIN_RSA_BITS = 2048


def check_configuration() -> None:
    """For a web process."""
    has_token_key = settings.SECKILL_JWT_SECRET or settings.SECKILL_JWT_PUBLIC_KEY
    require_settings(
        {
            "SECKILL_SECRET_KEY": _secret_key(),
            "SECKILL_JWT_SECRET or SECKILL_JWT_PUBLIC_KEY": has_token_key,
            "SECKILL_PAYMENT_SECRET": settings.SECKILL_PAYMENT_SECRET,
        }
    )
    verifying_keys()


def require_settings(more: dict[str, object]) -> None:
    """What every process needs, and `more`."""
    required = {
        "DATABASE_URL": settings.DATABASES.get("default", {}).get("NAME"),
        "REDIS_URL": settings.REDIS,
        **more,
    }
    if settings.SECKILL_WEBHOOK_URL:
        required["SECKILL_WEBHOOK_SECRET"] = settings.SECKILL_WEBHOOK_SECRET
    if missing := [name for name, value in required.items() if not value]:
        raise ImproperlyConfigured(f"Set {', '.join(missing)}. `seckill up` generates its own.")


def warn_about_secrets() -> None:
    """Warnings only: refusing would stop a shop that has always run with such a secret."""
    secrets = [
        ("SECKILL_SECRET_KEY", _secret_key().encode(), MIN_KEY_BYTES),
        ("SECKILL_JWT_SECRET", (settings.SECKILL_JWT_SECRET or "").encode(), MIN_KEY_BYTES),
    ]
    for name in ("SECKILL_PAYMENT_SECRET", "SECKILL_WEBHOOK_SECRET"):
        encoded = (getattr(settings, name) or "").removeprefix("whsec_")
        secrets.append((name, base64.b64decode(encoded + "=="), MIN_WEBHOOK_KEY_BYTES))
    for name, secret, least in secrets:
        if 0 < len(secret) < least:
            logger.warning("%s can be guessed. Use %d random bytes or more.", name, least)
    for key, _, _ in verifying_keys():
        if isinstance(key, rsa.RSAPublicKey) and key.key_size < MIN_RSA_BITS:
            logger.warning("SECKILL_JWT_PUBLIC_KEY is weak. Use %d bits or more.", MIN_RSA_BITS)


def _secret_key() -> str:
    try:
        return settings.SECRET_KEY
    except ImproperlyConfigured:
        return ""
