"""These checks call the shop's other services, all at once. No call makes anything happen there."""

import asyncio
from collections.abc import Awaitable
from datetime import timedelta
from importlib.util import find_spec

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from inventory.common.line import Declined, Line, NoAnswer
from orders.entries import beacon, formula
from orders.models import Checkout
from orders.payments.checkouts.closing import UNREADABLE, in_words
from orders.payments.providers import BY_NAME, SHOP
from orders.payments.providers.base import Provider
from seckill.auth.jwks import fault_of_provider
from seckill.preflight.findings import Finding, blocker


def check() -> list[Finding]:
    return asyncio.run(_call_all())


async def _call_all() -> list[Finding]:
    line = Line(connections=8)
    calls: dict[tuple[str, str], Awaitable[str]] = {}  # By the check, and the setting to look at.
    if url := settings.SECKILL_JWKS_URL:
        calls["sign_in_keys", "SECKILL_JWKS_URL"] = fault_of_provider(url)
    for name, setting in (
        ("webhooks", "SECKILL_WEBHOOK_URL"),
        ("close_hook", "SECKILL_PAYMENT_CLOSE_URL"),
    ):
        if url := getattr(settings, setting):
            calls[name, setting] = _knock(line, url)
    for provider in BY_NAME.values():
        lacks_its_library = provider.name == "stripe" and not find_spec("stripe")
        if provider.has_checkout and provider is not SHOP and not lacks_its_library:
            calls["provider", provider.checkout_settings[0]] = _ask_about_nothing(line, provider)
    if url := settings.SECKILL_BEACON_URL:
        calls["beacon", "SECKILL_BEACON_URL"] = asyncio.to_thread(_fetch_a_past_round, url)
    try:
        faults = await asyncio.gather(*calls.values())
    finally:
        await line.close()
    cause, cure = _("A call with %(setting)s failed. %(fault)s"), _("Check that service, and %s.")
    return [
        blocker(name, cause % {"setting": setting, "fault": fault}, cure % setting)
        for (name, setting), fault in zip(calls, faults, strict=True)
        if fault
    ]


async def _knock(line: Line, url: str) -> str:
    """An endpoint that takes only POST may refuse this in any way. These three mean it is down."""
    try:
        status = (await line.send("HEAD", url, {}, b"")).status
    except NoAnswer as failure:
        return str(failure)
    return f"HTTP {status}" if status in (502, 503, 504) else ""


async def _ask_about_nothing(line: Line, provider: Provider) -> str:
    """A provider says that a checkout does not exist only after it has accepted the credentials."""
    try:
        await provider.ask(line, Checkout(order_id=100_000, number=1, remote_id="cs_preflight"))
    except Declined as refusal:
        return "" if str(refusal).startswith("HTTP 404") else in_words(refusal)
    except (NoAnswer, *UNREADABLE) as failure:
        return in_words(failure)
    return ""


def _fetch_a_past_round(relay: str) -> str:
    try:
        beacon.fetch_signature(relay, formula.round_after(timezone.now() - timedelta(minutes=5)))
    except NoAnswer as failure:
        return str(failure)
    return ""
