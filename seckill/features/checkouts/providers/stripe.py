"""Stripe's checkout is a Checkout Session. stripe_events.py reads the objects that Stripe sends."""

import hmac
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.utils import timezone

from inventory.common.client import Client, Declined
from inventory.common.errors import Code, Problem
from orders.models import Checkout, Notice, Payment
from orders.payments.facts import News
from orders.payments.senders import Headers, Receipt, json_receipt
from seckill.features.checkouts.providers import stripe_events as events
from seckill.features.checkouts.providers.base import (
    Opened,
    Provider,
    State,
    Verdict,
    forged,
    is_fresh,
    minor_units,
)

_GIVEN_UP = ("requires_payment_method", "canceled")  # A PaymentIntent that failed has one of these.
# These complete a session with no money. They stay payable for days, and cannot be closed.
_PAID_LATER = ["boleto", "customer_balance", "konbini", "multibanco", "oxxo"]


class _Related(msgspec.Struct):
    url: str


class _Data(msgspec.Struct):
    object: dict[str, Any]


class _Event(msgspec.Struct):
    type: str
    data: Any = None
    related_object: _Related | None = None  # A thin event has this in place of `data`.
    created: int | str | None = None
    livemode: bool = True
    account: str | None = None


class Stripe(Provider):
    name = "stripe"
    label = "Stripe"
    settings = ("SECKILL_STRIPE_WEBHOOK_SECRET",)
    checkout_settings = ("SECKILL_STRIPE_API_KEY",)
    lifetimes = timedelta(minutes=31), timedelta(hours=23)
    calls_per_s = 20  # Stripe allows 25 a second for each endpoint, and in a sandbox for all.

    def verify(self, headers: Headers, body: bytes) -> None:
        header = headers.get("stripe-signature", "")
        parts = [part.strip().partition("=") for part in header.split(",")]
        timestamp = next((value for name, _, value in parts if name == "t"), "")
        given = [value.encode() for name, _, value in parts if name == "v1"]
        for secret in settings.SECKILL_STRIPE_WEBHOOK_SECRET:
            mac = hmac.digest(secret.encode(), f"{timestamp}.".encode() + body, "sha256").hex()
            is_signed = any(hmac.compare_digest(mac.encode(), each) for each in given)
            if is_signed and is_fresh(timestamp):
                return
        raise forged()

    async def read(self, client: Client, headers: Headers, body: bytes) -> Sequence[News]:
        event = msgspec.json.decode(body, type=_Event)
        event_type = event.type.removeprefix("v1.")
        is_money = event.livemode or settings.SECKILL_STRIPE_TEST_MODE
        # An event that names an `account` belongs to a connected account, not to the shop.
        if event_type not in events.TYPES or not is_money or event.account:
            return []
        if event_type == event.type:
            found = msgspec.convert(event.data, _Data).object
            return events.read(self, event_type, found, at=event.created, as_of=event.created)
        found = await self._fetch(client, event.related_object)
        return events.read(self, event_type, found, at=event.created, as_of=timezone.now())

    def success(self, recorded: Payment | Notice | None) -> Receipt:
        return json_receipt({"received": True})

    async def open(self, client: Client, checkout: Checkout) -> Opened:
        """The order is named on the session alone, since only a session tells of a discount."""
        order = checkout.order
        currency = "CNY" if order.currency == "RMB" else order.currency
        price = {
            "currency": currency.lower(),
            "unit_amount": minor_units(order.amount / order.quantity, events.decimals(currency)),
            "product_data": {"name": checkout.title},
        }
        terms = {
            "mode": "payment",
            "line_items": [{"price_data": price, "quantity": order.quantity}],
            "allow_promotion_codes": True,
            "excluded_payment_method_types": _PAID_LATER,
            "client_reference_id": str(order.pk),
            "metadata": {"order_id": str(order.pk)},
            "expires_at": int(checkout.expires_at.timestamp()),
            "success_url": checkout.return_url,
            "cancel_url": checkout.return_url,
        }
        # With this key, a repeat finds the session whose answer was lost.
        once = {"idempotency_key": f"seckill-checkout-{checkout.name}"}
        session = await _call(
            client, lambda api: api.v1.checkout.sessions.create_async(terms, once)
        )
        return Opened(session["url"], session["id"])

    async def ask(self, client: Client, checkout: Checkout) -> Verdict:
        name, more = checkout.remote_id, {"expand": ["payment_intent"]}
        session = await _call(
            client, lambda api: api.v1.checkout.sessions.retrieve_async(name, more)
        )
        if session["status"] != "complete":
            return Verdict(State.CLOSED if session["status"] == "expired" else None)
        intent = session.get("payment_intent")
        intent = intent if isinstance(intent, dict) else {"id": intent}
        is_paid = session["payment_status"] != "unpaid"
        if not is_paid and intent.get("status") in _GIVEN_UP:
            return Verdict(State.CLOSED)
        session |= {"payment_intent": intent["id"]}
        news = events.read(self, "checkout.session.completed", session, at=intent.get("created"))
        return Verdict(State.PAID if is_paid else State.PROCESSING, news)

    async def close(self, client: Client, checkout: Checkout) -> Verdict:
        try:
            await _call(
                client, lambda api: api.v1.checkout.sessions.expire_async(checkout.remote_id)
            )
        except Declined:
            verdict = await self.ask(client, checkout)  # Only an open session can be expired.
            if not verdict.state:
                raise
            return verdict
        return Verdict(State.CLOSED)

    async def _fetch(self, client: Client, related: _Related | None) -> dict[str, Any]:
        """Fetch the object of a thin event, as it is now."""
        if not self.has_checkout:
            detail = (
                "A thin event needs SECKILL_STRIPE_API_KEY. Or choose snapshot events at Stripe."
            )
            raise Problem(Code.INVALID_REQUEST, detail)
        if not (related and re.fullmatch(r"/v1(/\w+)+", related.url, re.ASCII)):
            raise ValueError("Its related_object has no path of Stripe's API.")
        try:
            return await _call(client, lambda api: api.raw_request_async("get", related.url))
        except Declined as refusal:
            raise ValueError(f"Its object cannot be fetched. {refusal}") from refusal


async def _call(client: Client, request: Any) -> Any:
    from seckill.features.checkouts.providers import stripe_sdk  # Its library is an extra.

    return await stripe_sdk.call(client, request)
