"""This module reads the objects of Stripe's events: sessions, intents, refunds and disputes.

All are read under the PaymentIntent's ID. So a Checkout Session and its PaymentIntent make one
payment, and a refund finds it although it names no order.
"""

from decimal import Decimal
from typing import Any

import msgspec

from inventory.common.money import decimals_of
from orders.payments import facts
from orders.payments.facts import FAILED, PROCESSING, SUCCEEDED, Callback, News, Refused
from seckill.features.checkouts.providers.base import Provider, order_named

_PAYMENT_KINDS = {
    "payment_intent.succeeded": SUCCEEDED,
    "payment_intent.processing": PROCESSING,
    "payment_intent.amount_capturable_updated": facts.RESERVED,
    "payment_intent.payment_failed": FAILED,
    "checkout.session.completed": SUCCEEDED,
    "checkout.session.async_payment_succeeded": SUCCEEDED,
    "checkout.session.async_payment_failed": FAILED,
}
_REFUND_FAILURES = ("refund.failed", "refund.canceled")
_REFUND_TYPES = (*_REFUND_FAILURES, "refund.created", "refund.updated", "charge.refund.updated")
_DISPUTE_TYPES = tuple(
    f"charge.dispute.{name}"
    for name in ("created", "updated", "closed", "funds_reinstated", "won", "lost")
)
TYPES = {*_PAYMENT_KINDS, "charge.refunded", *_REFUND_TYPES, *_DISPUTE_TYPES}
# A dispute with one of these statuses has ended. The last two end without taking any money.
_OUTCOMES = {"lost": "lost", "won": "won", "warning_closed": "won", "prevented": "won"}
_DECIMALS = {"ISK": 2, "UGX": 2, "MGA": 0}  # Stripe's decimals differ from ISO 4217 for these.


class _Totals(msgspec.Struct):
    amount_discount: int = 0
    amount_shipping: int | None = 0
    amount_tax: int = 0


class _Conversion(msgspec.Struct):
    amount_subtotal: int
    amount_total: int
    source_currency: str


class _Presentment(msgspec.Struct):
    presentment_amount: int
    presentment_currency: str


class _Object(msgspec.Struct):
    """Seckill reads these fields of the objects, each of which has only some."""

    id: str
    currency: str | None = None
    payment_intent: str | None = None
    charge: str | None = None
    client_reference_id: str | None = None
    metadata: dict[str, Any] | None = None
    created: int | None = None
    status: str | None = None
    payment_status: str = ""
    amount: int = 0
    amount_capturable: int = 0
    amount_received: int = 0
    amount_refunded: int = 0
    amount_captured: int = 0
    amount_subtotal: int | None = None
    amount_total: int | None = None
    total_details: _Totals | None = None
    currency_conversion: _Conversion | None = None
    presentment_details: _Presentment | None = None

    @property
    def payment_id(self) -> str:
        return self.payment_intent or self.charge or self.id

    @property
    def total(self) -> int:
        return self.amount_total or self.amount_received or self.amount

    def money(self, minor_units: int) -> dict[str, Any]:
        return _money(minor_units, self.currency or "")


def decimals(currency: str) -> int:
    return _DECIMALS.get(currency.upper(), decimals_of(currency.upper()))


def read(
    stripe: Provider, event_type: str, content: dict[str, Any], *, at: object, as_of: object = None
) -> list[News]:
    """Read an event that happened `at` one time, with its object as it was `as_of` another."""
    found = msgspec.convert(content, _Object)
    if event_type in _PAYMENT_KINDS:
        if found.currency is None and found.total and order_named(*_names(found)):
            reason = "This names an order and an amount, but no currency."
            return [Refused(stripe.name, reason, msgspec.json.encode(content))]
        return [*_payment(stripe, _PAYMENT_KINDS[event_type], found, at)]
    news = {"payment_id": found.payment_id, "occurred_at": as_of}
    if event_type == "charge.refunded":
        total = stripe.callback(facts.REFUNDED, **news, **found.money(found.amount_refunded))
        whole = found.money(found.amount_captured or found.amount)["amount"]
        return [total._replace(whole_amount=whole or None)]
    news |= found.money(found.amount) if found.amount else {}
    if event_type in _DISPUTE_TYPES:
        outcome = _OUTCOMES.get(found.status or "")
        kind = facts.DISPUTE_CLOSED if outcome else facts.DISPUTED
        return [stripe.callback(kind, **news, dispute_id=found.id, outcome=outcome)]
    if event_type in _REFUND_FAILURES or found.status in ("failed", "canceled"):
        news["occurred_at"] = at if event_type in _REFUND_FAILURES else as_of
        return [stripe.callback(facts.REFUND_FAILED, **news, refund_id=found.id)]
    if found.status in ("pending", "succeeded"):
        news["occurred_at"] = found.created
        return [stripe.callback(facts.REFUNDED, **news, refund_id=found.id)]
    return []


def _payment(stripe: Provider, kind: str, found: _Object, at: object) -> list[Callback]:
    if found.currency is None:
        return []  # Such a session only saves a card.
    if kind == facts.RESERVED and not found.amount_capturable:
        return []
    if kind == SUCCEEDED and found.payment_status == "unpaid":
        kind = PROCESSING
    priced, charged = _in_both_currencies(found)
    told = {"payment_id": found.payment_id, "paid_at": at}
    callbacks = stripe.callbacks(kind, _names(found), remote_id=found.id, **told, **priced)
    if kind == SUCCEEDED and charged and charged["currency"] != priced["currency"]:
        callbacks += stripe.callbacks(facts.CHARGED, _names(found), **told, **charged)
    return callbacks


def _names(found: _Object) -> list[object]:
    return [(found.metadata or {}).get("order_id"), found.client_reference_id]


def _in_both_currencies(found: _Object) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """Return the amounts in the shop's currency, and what the buyer paid if theirs is another.

    Under Adaptive Pricing, older sessions are in the buyer's currency, and newer ones the shop's.
    """
    totals = found.total_details or _Totals()
    currency, total, subtotal = found.currency or "", found.total, found.amount_subtotal
    discount, charged = totals.amount_discount, None
    if shown := found.presentment_details:
        charged = _money(shown.presentment_amount, shown.presentment_currency)
    if source := found.currency_conversion:
        charged, currency, total = found.money(total), source.source_currency, source.amount_total
        share = round(discount * source.amount_subtotal / subtotal) if subtotal else 0
        subtotal = source.amount_subtotal
        discount = max(share, subtotal - total)
    extra = (totals.amount_shipping or 0) + totals.amount_tax
    if found.amount_total is not None and subtotal is not None:
        extra = max(0, total - subtotal + discount)  # This leaves out tax that the price includes.
    return _money(total, currency) | {
        "extra_amount": _money(extra, currency)["amount"],
        "discount_amount": _money(discount, currency)["amount"],
    }, charged


def _money(minor_units: int, currency: str) -> dict[str, Any]:
    return {"amount": Decimal(minor_units).scaleb(-decimals(currency)), "currency": currency}
