"""A provider needs all of its settings or none, which is checked as a process starts."""

from importlib import import_module

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from seckill.features.checkouts.providers import BY_NAME, PROVIDERS


def for_every_process(required: dict[str, object]) -> None:
    for provider in BY_NAME.values():
        if getattr(settings, provider.checkout_settings[0]):
            required |= {name: getattr(settings, name) for name in provider.checkout_settings}
    if settings.SECKILL_STRIPE_API_KEY and all(required.values()):
        _check_stripe()


def for_a_web_process(required: dict[str, object]) -> None:
    for provider in PROVIDERS:
        own = {name: getattr(settings, name) for name in provider.settings}
        if any(own.values()):
            required.pop("SECKILL_PAYMENT_SECRET", None)  # The shop need not report payments too.
            required |= own
        if provider.has_checkout:
            required["SECKILL_PUBLIC_URL"] = settings.SECKILL_PUBLIC_URL


def _check_stripe() -> None:
    is_test_key = settings.SECKILL_STRIPE_API_KEY.startswith(("sk_test_", "rk_test_"))
    if is_test_key and not settings.SECKILL_STRIPE_TEST_MODE:
        raise ImproperlyConfigured(
            "SECKILL_STRIPE_API_KEY is a test key. Set SECKILL_STRIPE_TEST_MODE=1 to allow that."
        )
    try:
        # The library is loaded now, and not at a buyer's click.
        import_module("seckill.features.checkouts.providers.stripe_sdk")
    except ImportError as error:
        message = (
            "SECKILL_STRIPE_API_KEY needs Stripe's library. Install the extra seckill[stripe]."
        )
        raise ImproperlyConfigured(message) from error


EVERY_PROCESS, WEB_PROCESS = [for_every_process], [for_a_web_process]
