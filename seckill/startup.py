"""What a web process must have before it serves."""

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from seckill.tokens import verifying_keys


def check_configuration() -> None:
    try:
        secret_key = settings.SECRET_KEY
    except ImproperlyConfigured:
        secret_key = ""
    required = {
        "DATABASE_URL": settings.DATABASES.get("default", {}).get("NAME"),
        "REDIS_URL": settings.REDIS,
        "SECKILL_SECRET_KEY": secret_key,
        "SECKILL_JWT_SECRET or SECKILL_JWT_PUBLIC_KEY": (
            settings.SECKILL_JWT_SECRET or settings.SECKILL_JWT_PUBLIC_KEY
        ),
        "SECKILL_PAYMENT_SECRET": settings.SECKILL_PAYMENT_SECRET,
        "SECKILL_WEBHOOK_SECRET": settings.SECKILL_WEBHOOK_SECRET
        or not settings.SECKILL_WEBHOOK_URL,
    }
    if missing := [name for name, value in required.items() if not value]:
        raise ImproperlyConfigured(f"Set {', '.join(missing)}. `seckill up` generates its own.")
    verifying_keys()
