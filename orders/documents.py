"""The API and the webhooks both take their documents from here, so they show an order alike."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import msgspec

from inventory.common.money import format_amount
from orders.models import Order, Payment


class OrderFacts(msgspec.Struct):
    """These are the columns that `order_document` needs. They load far faster than an Order."""

    id: int
    sale_id: int
    buyer: str
    sku: str
    reference: str
    quantity: int
    amount: Decimal
    currency: str
    status: str
    refund_due: bool
    pay_by: datetime
    paid_at: datetime | None
    created_at: datetime
    updated_at: datetime
    # These have defaults, since an earlier release may have stored an event without them.
    refunded_quantity: int = 0
    dispute: str = ""
    source: str = "purchase"
    payment_processing: bool = False
    name: str = ""
    variant_name: str = ""
    address: dict[str, str] | None = None
    sale_external_id: str = ""
    needs_address: bool = False


_OF_THE_SALE = {"sale_external_id": "external_id", "needs_address": "needs_address"}


def order_columns(sale_id: str = "orders_order.sale_id") -> str:
    """Return what a query of orders_order selects to make an OrderFacts. `sale_id` is SQL."""
    return ", ".join(
        f"(SELECT {_OF_THE_SALE[name]} FROM inventory_sale WHERE id = {sale_id}) {name}"
        if name in _OF_THE_SALE
        else name
        for name in OrderFacts.__struct_fields__
    )


class PaymentFacts(msgspec.Struct):
    """These are the columns that `payment_document` needs."""

    id: int
    payment_id: str
    provider: str
    order_id: int
    amount: Decimal
    extra_amount: Decimal
    discount_amount: Decimal
    refunded_amount: Decimal
    failed_refund_amount: Decimal
    lost_amount: Decimal
    currency: str
    state: str
    reason: str
    dispute: str
    paid_at: datetime | None
    received_at: datetime
    refunded_at: datetime | None


def refunded_units(order: Any) -> int:
    return order.quantity if order.status == "refunded" else order.refunded_quantity


def order_document(order: Order | OrderFacts) -> dict[str, Any]:
    return {
        "id": str(order.id),
        "sale": order.sale_id,
        "sale_external_id": order.sale_external_id,
        "buyer": order.buyer,
        "sku": order.sku,
        "name": order.name,
        "variant_name": order.variant_name,
        "needs_address": order.needs_address,
        "address": order.address,
        "reference": order.reference,
        "quantity": order.quantity,
        "amount": format_amount(order.amount, order.currency),
        "currency": order.currency,
        "status": str(order.status),
        "payment_processing": order.payment_processing and order.status == "pending_payment",
        "source": str(order.source),
        "refund_due": order.refund_due,
        "refunded_quantity": refunded_units(order),
        "dispute": str(order.dispute),
        "pay_by": order.pay_by.astimezone(UTC),
        "paid_at": order.paid_at and order.paid_at.astimezone(UTC),
        "created_at": order.created_at.astimezone(UTC),
        "updated_at": order.updated_at.astimezone(UTC),
    }


def payment_document(payment: Payment | PaymentFacts) -> dict[str, Any]:
    """Amounts have the currency's decimals, or as many more as were paid."""
    return {
        "id": payment.id,
        "payment_id": payment.payment_id,
        "provider": payment.provider,
        "order_id": str(payment.order_id),
        "amount": format_amount(payment.amount, payment.currency),
        "extra_amount": format_amount(payment.extra_amount, payment.currency),
        "discount_amount": format_amount(payment.discount_amount, payment.currency),
        "refunded_amount": format_amount(payment.refunded_amount, payment.currency),
        "failed_refund_amount": format_amount(payment.failed_refund_amount, payment.currency),
        "lost_amount": format_amount(payment.lost_amount, payment.currency),
        "currency": payment.currency,
        "state": str(payment.state),
        "reason": str(payment.reason),
        "dispute": str(payment.dispute),
        "paid_at": payment.paid_at and payment.paid_at.astimezone(UTC),
        "received_at": payment.received_at.astimezone(UTC),
        "refunded_at": payment.refunded_at and payment.refunded_at.astimezone(UTC),
    }
