"""These checks call the shop's other services, all at once. No call makes anything happen there."""

import asyncio
from collections.abc import Awaitable, Iterator

from django.conf import settings
from django.utils.translation import gettext as _

from inventory.common.client import Client, NoAnswer
from inventory.common.features import collect
from seckill.auth.jwks import fault_of_provider
from seckill.preflight.findings import Finding, blocker

# Each call comes with the name of its check, and the setting to look at. It returns any fault.
Calls = Iterator[tuple[str, str, Awaitable[str]]]


def check() -> list[Finding]:
    return asyncio.run(_call_all())


async def _call_all() -> list[Finding]:
    client = Client(connections=8)
    calls: dict[tuple[str, str], Awaitable[str]] = {}
    if url := settings.SECKILL_JWKS_URL:
        calls["sign_in_keys", "SECKILL_JWKS_URL"] = fault_of_provider(url)
    for make_calls in collect("health", "PREFLIGHT_CALLS"):
        calls |= {(check, setting): call for check, setting, call in make_calls(client)}
    try:
        others = asyncio.gather(*calls.values())
        of_the_proxy, faults = await asyncio.gather(_check_the_proxy(client), others)
    finally:
        await client.close()
    cause, cure = _("A call with %(setting)s failed. %(fault)s"), _("Check that service, and %s.")
    return of_the_proxy + [
        blocker(name, cause % {"setting": setting, "fault": fault}, cure % setting)
        for (name, setting), fault in zip(calls, faults, strict=True)
        if fault
    ]


async def _check_the_proxy(client: Client) -> list[Finding]:
    """The shipped nginx says when a request came through a proxy that it does not believe."""
    if not settings.SECKILL_PUBLIC_URL:
        return []
    try:
        answer = await client.send("GET", f"{settings.SECKILL_PUBLIC_URL}/healthz", {}, b"")
    except NoAnswer:
        return []  # Many networks have no way from inside to their own public address.
    if "seckill-proxy" not in answer.headers:
        return []
    cause = _("nginx takes every buyer for the proxy before it, so they all share one flood limit.")
    cure = _("Put that proxy's address into SECKILL_TRUSTED_PROXIES, and run deploy/nginx-proxies.")
    return [blocker("proxies", cause, cure)]


async def knock(client: Client, url: str) -> str:
    """An endpoint that takes only POST may refuse this in any way. These three mean it is down."""
    try:
        status = (await client.send("HEAD", url, {}, b"")).status
    except NoAnswer as failure:
        return str(failure)
    return f"HTTP {status}" if status in (502, 503, 504) else ""
