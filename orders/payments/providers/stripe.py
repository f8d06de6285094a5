"""Stripe may report one payment twice, by its Checkout Session and by its PaymentIntent.

Both are read under the PaymentIntent's ID, so they make one payment here.
"""

import hmac
from decimal import Decimal
from typing import Any

import msgspec
from django.conf import settings

from inventory.common.ids import parse_id
from inventory.common.money import decimals_of
from orders.models import Notice, Payment
from orders.payments.facts import FAILED, PROCESSING, REFUNDED, SUCCEEDED, Callback, read_facts
from orders.payments.providers.base import Headers, Provider, Reply, forged, is_fresh, json_reply

_KINDS = {
    "payment_intent.succeeded": SUCCEEDED,
    "payment_intent.processing": PROCESSING,
    "payment_intent.payment_failed": FAILED,
    "checkout.session.completed": SUCCEEDED,
    "checkout.session.async_payment_succeeded": SUCCEEDED,
    "checkout.session.async_payment_failed": FAILED,
    "charge.refunded": REFUNDED,
}
_DECIMALS = {"ISK": 2, "UGX": 2, "MGA": 0}  # Stripe's decimals differ from ISO 4217 for these.


class _Data(msgspec.Struct):
    object: dict[str, Any] = {}


class _Event(msgspec.Struct):
    type: str
    data: _Data = msgspec.field(default_factory=_Data)
    created: int | str | None = None
    livemode: bool = True
    account: str | None = None


class _Totals(msgspec.Struct):
    amount_discount: int = 0
    amount_shipping: int | None = 0
    amount_tax: int = 0


class _Conversion(msgspec.Struct):
    amount_subtotal: int
    amount_total: int
    source_currency: str


class _Object(msgspec.Struct):
    """Seckill reads these fields of a PaymentIntent, a Checkout Session or a Charge."""

    id: str
    currency: str | None = None
    payment_intent: str | None = None
    client_reference_id: str | None = None
    metadata: dict[str, Any] | None = None
    payment_status: str = ""
    amount: int = 0
    amount_received: int = 0
    amount_refunded: int = 0
    amount_subtotal: int | None = None
    amount_total: int | None = None
    total_details: _Totals | None = None
    currency_conversion: _Conversion | None = None

    def money(self, minor_units: int) -> str:
        currency = (self.currency or "").upper()
        return str(Decimal(minor_units).scaleb(-_DECIMALS.get(currency, decimals_of(currency))))

    def extra(self) -> int:
        """Return the shipping, plus any tax that the price did not include."""
        totals = self.total_details or _Totals()
        if self.amount_total is None or self.amount_subtotal is None:
            return (totals.amount_shipping or 0) + totals.amount_tax
        return max(0, self.amount_total - self.amount_subtotal + totals.amount_discount)


class Stripe(Provider):
    name = "stripe"
    settings = ("SECKILL_STRIPE_WEBHOOK_SECRET",)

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

    def read(self, headers: Headers, body: bytes) -> list[Callback]:
        event = msgspec.json.decode(body, type=_Event)
        kind, is_money = _KINDS.get(event.type), event.livemode or settings.SECKILL_STRIPE_TEST_MODE
        # An event that names an `account` belongs to a connected account, not to the shop.
        if kind is None or not is_money or event.account:
            return []
        found = msgspec.convert(event.data.object, _Object)
        return self._refund(found) if kind == REFUNDED else self._payment(kind, found, event)

    def success(self, recorded: Payment | Notice | None) -> Reply:
        return json_reply({"received": True})

    def _refund(self, charge: _Object) -> list[Callback]:
        """Read a refund by its payment's ID, since a Payment Link's charge names no order."""
        facts = {
            "payment_id": charge.payment_intent or charge.id,
            "amount": charge.money(charge.amount_refunded),
        }
        return [read_facts(REFUNDED, facts)]

    def _payment(self, kind: str, found: _Object, event: _Event) -> list[Callback]:
        # The shop may put a number of its own in either field. Seckill's IDs are far larger.
        names = ((found.metadata or {}).get("order_id"), found.client_reference_id)
        order = max(filter(None, (parse_id(str(name)) for name in names)), default=None)
        if kind == SUCCEEDED and found.payment_status == "unpaid":
            kind = PROCESSING
        # The buyer paid in their own currency, so the amounts in the shop's currency are used.
        if converted := found.currency_conversion:
            found.amount_subtotal = converted.amount_subtotal
            found.amount_total = converted.amount_total
            found.currency, found.total_details = converted.source_currency, None
        return self.callbacks(
            kind,
            order,
            payment_id=found.payment_intent or found.id,
            amount=found.money(found.amount_total or found.amount_received or found.amount),
            extra_amount=found.money(found.extra()),
            currency=found.currency,
            paid_at=event.created,
        )
