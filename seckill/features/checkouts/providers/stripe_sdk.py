"""This module lets Stripe's own library make its calls over a `Client`.

The library is large, so it is the extra `seckill[stripe]`, and only a call imports this module.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import stripe
from django.conf import settings

from inventory.common.client import Client, Declined, NoAnswer

stripe.enable_telemetry = False


class _OverOurClient(stripe.HTTPClient):
    name = "aiohttp"

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client

    async def request_async(
        self, method: str, url: str, headers: Mapping[str, str], post_data: Any = None
    ) -> tuple[bytes, int, Mapping[str, str]]:
        response = await self._client.send(method.upper(), url, headers, (post_data or "").encode())
        return response.body, response.status, response.headers


async def call(client: Client, request: Callable[[stripe.StripeClient], Awaitable[Any]]) -> Any:
    """Make one request, and return the JSON of its answer."""
    api = stripe.StripeClient(
        settings.SECKILL_STRIPE_API_KEY,
        base_addresses={"api": settings.SECKILL_STRIPE_API_URL},
        http_client=_OverOurClient(client),
        max_network_retries=0,
    )
    try:
        answer = await request(api)
    except stripe.AuthenticationError as error:  # Its text quotes a part of the key.
        raise NoAnswer("It does not accept SECKILL_STRIPE_API_KEY") from error
    except stripe.PermissionError as error:  # So does this one's, and it names the account.
        raise Declined("HTTP 403: SECKILL_STRIPE_API_KEY may not do this") from error
    except stripe.StripeError as error:
        # For a day, Stripe repeats its first answer to an idempotency key, even a 500.
        is_replayed = (error.headers or {}).get("idempotent-replayed") == "true"
        failure = Declined if error.http_status in (400, 404) or is_replayed else NoAnswer
        raise failure(f"HTTP {error.http_status}: {error.user_message}") from error
    return getattr(answer, "last_response", answer).data
