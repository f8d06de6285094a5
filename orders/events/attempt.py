"""An attempt is one try at one webhook, by the rules of Standard Webhooks.

It has a deadline and reads a bounded answer, so no endpoint can keep a worker for ever.
"""

import asyncio
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import aiohttp
from aiohttp.http import HttpProcessingError
from django.conf import settings
from django.utils import timezone

from inventory.common.keyring import signers_of
from inventory.common.outgoing import new_session, proxy_for

DEADLINE_S = 5  # The deadline covers the whole attempt, however slowly the bytes come.
MAX_BODY_BYTES = 64 * 1024
MAX_RETRY_AFTER_S = 3600


class Outcome(NamedTuple):
    error: str  # The error is empty if the shop took the webhook.
    status: int = 0
    retry_after_s: float = 0


class Sender:
    """A sender keeps its connections open between attempts. Make it inside its event loop."""

    def __init__(self, *, connections: int) -> None:
        self._session = new_session(connections=connections, decompress=False)

    async def attempt(self, message_id: str, body: str) -> Outcome:
        outcome = None
        try:
            async with asyncio.timeout(DEADLINE_S), self._post(message_id, body) as response:
                error = "" if 200 <= response.status < 300 else f"HTTP {response.status}"
                outcome = Outcome(error, response.status, _retry_after_s(response) if error else 0)
                # The status decides. The body is read only because that keeps the connection open.
                while response.content.total_bytes <= MAX_BODY_BYTES:
                    if not await response.content.readany():
                        break
        except TimeoutError:
            return outcome or Outcome(f"Timeout: no answer in {DEADLINE_S} s")
        except (aiohttp.ClientError, HttpProcessingError, OSError) as failure:
            # The failure's full text is not kept, since it may quote a URL with a secret.
            reason = getattr(failure, "strerror", None) or getattr(failure, "message", "")
            return outcome or Outcome(f"{type(failure).__name__}: {ascii(str(reason))[1:-1]}"[:200])
        return outcome

    async def close(self) -> None:
        await self._session.close()

    def _post(self, message_id: str, body: str) -> Any:
        url, now = settings.SECKILL_WEBHOOK_URL, timezone.now()
        signers = signers_of(settings.SECKILL_WEBHOOK_SECRET)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(each.sign(message_id, now, body) for each in signers),
        }
        return self._session.post(
            url, data=body.encode(), headers=headers, proxy=proxy_for(url), allow_redirects=False
        )


def _retry_after_s(response: aiohttp.ClientResponse) -> float:
    text = response.headers.get("retry-after", "").strip()
    try:
        if text.isdecimal():
            return min(int(text), MAX_RETRY_AFTER_S)
        wait = parsedate_to_datetime(text) - timezone.now()
        return min(wait.total_seconds(), MAX_RETRY_AFTER_S)
    except (TypeError, ValueError):
        return 0
