"""An attempt is one try at one webhook, by the rules of Standard Webhooks.

It has a deadline and reads a bounded answer, so no endpoint can keep a worker for ever.
"""

import asyncio
from typing import NamedTuple

from aiohttp import ClientSession
from django.conf import settings

from inventory.common import outgoing

DEADLINE_S = 5  # The deadline covers the whole attempt, however slowly the bytes come.
MAX_BODY_BYTES = 64 * 1024
MAX_RETRY_AFTER_S = 3600


class Delivery(NamedTuple):
    error: str  # The error is empty if the shop took the webhook.
    status: int = 0
    retry_after_s: float = 0


async def post(session: ClientSession, message_id: str, body: str) -> Delivery:
    url, headers = settings.SECKILL_WEBHOOK_URL, outgoing.signed_headers(message_id, body)
    proxy, outcome = outgoing.proxy_for(url), None
    request = session.post(
        url, data=body.encode(), headers=headers, proxy=proxy, allow_redirects=False
    )
    try:
        async with asyncio.timeout(DEADLINE_S), request as response:
            error = "" if 200 <= response.status < 300 else f"HTTP {response.status}"
            wait_s = min(outgoing.retry_after_s(response.headers), MAX_RETRY_AFTER_S)
            outcome = Delivery(error, response.status, wait_s if error else 0)
            # The status decides. The body is read only because that keeps the connection open.
            while response.content.total_bytes <= MAX_BODY_BYTES:
                if not await response.content.readany():
                    break
    except outgoing.FAILURES as failure:
        return outcome or Delivery(outgoing.describe(failure, deadline_s=DEADLINE_S))
    return outcome
