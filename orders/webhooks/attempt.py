"""One try at one webhook, by the rules of Standard Webhooks."""

import asyncio
import contextlib
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx
from django.conf import settings
from django.utils import timezone

from inventory.common.keyring import signers_of
from orders.models import Event

DEADLINE_S = 5  # For all of it. httpx's own timeouts start again with each byte.
MAX_BODY_BYTES = 64 * 1024
MAX_RETRY_AFTER_S = 3600


class Outcome(NamedTuple):
    error: str  # Empty if the shop took it.
    status: int = 0
    retry_after_s: float = 0


async def attempt(client: httpx.AsyncClient, event: Event) -> Outcome:
    outcome = None
    try:
        async with asyncio.timeout(DEADLINE_S), _post(client, event) as response:
            error = "" if response.is_success else f"HTTP {response.status_code}"
            outcome = Outcome(error, response.status_code, _retry_after_s(response))
            # The status decides. The body is read only because that keeps the connection open.
            async for _ in response.aiter_raw():
                if response.num_bytes_downloaded > MAX_BODY_BYTES:
                    break
    except TimeoutError:
        return outcome or Outcome(f"Timeout: no answer in {DEADLINE_S} s")
    except httpx.HTTPError as failure:
        return outcome or Outcome(f"{type(failure).__name__}: {failure}"[:200])
    return outcome


def _post(
    client: httpx.AsyncClient, event: Event
) -> contextlib.AbstractAsyncContextManager[httpx.Response]:
    message_id, now = event.webhook_id, timezone.now()
    signers = signers_of(settings.SECKILL_WEBHOOK_SECRET)
    signature = " ".join(signer.sign(message_id, now, event.body) for signer in signers)
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signature,
    }
    return client.stream("POST", settings.SECKILL_WEBHOOK_URL, content=event.body, headers=headers)


def _retry_after_s(response: httpx.Response) -> float:
    text = response.headers.get("retry-after", "").strip()
    try:
        if text.isdecimal():
            return min(int(text), MAX_RETRY_AFTER_S)
        return min(
            (parsedate_to_datetime(text) - timezone.now()).total_seconds(), MAX_RETRY_AFTER_S
        )
    except (TypeError, ValueError):
        return 0
