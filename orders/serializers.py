"""An order and a payment as the API and the webhooks show them."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import msgspec
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from inventory.common.money import format_amount
from orders.models import Order, Payment


@extend_schema_field({"type": "string", "format": "decimal"})
class ShownAmount(serializers.Field):
    """With the decimals of its row's currency."""

    def get_attribute(self, instance: Any) -> Any:
        amount = super().get_attribute(instance)
        return None if amount is None else (amount, instance.currency)

    def to_representation(self, value: Any) -> str:
        return format_amount(*value)


class OrderFacts(msgspec.Struct):
    """What `order_document` needs of an order's row. Many times quicker to make than an Order."""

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


def order_document(order: Order | OrderFacts) -> dict[str, Any]:
    return {
        "id": str(order.id),
        "sale": order.sale_id,
        "buyer": order.buyer,
        "sku": order.sku,
        "reference": order.reference,
        "quantity": order.quantity,
        "amount": format_amount(order.amount, order.currency),
        "currency": order.currency,
        "status": str(order.status),
        "refund_due": order.refund_due,
        "pay_by": order.pay_by.astimezone(UTC),
        "paid_at": order.paid_at and order.paid_at.astimezone(UTC),
        "created_at": order.created_at.astimezone(UTC),
        "updated_at": order.updated_at.astimezone(UTC),
    }


def payment_document(payment: Payment) -> dict[str, Any]:
    """Amounts have the currency's decimals, or as many more as were paid."""
    return {
        "id": payment.id,
        "payment_id": payment.payment_id,
        "provider": payment.provider,
        "order_id": str(payment.order_id),
        "amount": format_amount(payment.amount, payment.currency),
        "extra_amount": format_amount(payment.extra_amount, payment.currency),
        "refunded_amount": format_amount(payment.refunded_amount, payment.currency),
        "currency": payment.currency,
        "state": str(payment.state),
        "reason": str(payment.reason),
        "paid_at": payment.paid_at and payment.paid_at.astimezone(UTC),
        "received_at": payment.received_at.astimezone(UTC),
        "refunded_at": payment.refunded_at and payment.refunded_at.astimezone(UTC),
    }


# DRF's routes use these two. Their fields only describe the documents above, for OpenAPI.


class OrderSerializer(serializers.ModelSerializer):
    id = serializers.CharField()
    sale = serializers.IntegerField(source="sale_id")
    sku = serializers.CharField()
    reference = serializers.CharField()
    amount = ShownAmount()
    created_at = serializers.DateTimeField()
    pay_by = serializers.DateTimeField()
    paid_at = serializers.DateTimeField(allow_null=True)
    updated_at = serializers.DateTimeField()

    class Meta:
        model = Order
        fields = (
            "id",
            "sale",
            "buyer",
            "sku",
            "reference",
            "quantity",
            "amount",
            "currency",
            "status",
            "refund_due",
            "pay_by",
            "paid_at",
            "created_at",
            "updated_at",
        )

    def to_representation(self, instance: Order) -> dict[str, Any]:
        return order_document(instance)


class PaymentSerializer(serializers.ModelSerializer):
    order_id = serializers.CharField()
    amount = serializers.CharField(read_only=True)
    extra_amount = ShownAmount()
    refunded_amount = ShownAmount()
    received_at = serializers.DateTimeField()
    paid_at = serializers.DateTimeField(allow_null=True)
    refunded_at = serializers.DateTimeField(allow_null=True)

    class Meta:
        model = Payment
        fields = (
            "id",
            "payment_id",
            "provider",
            "order_id",
            "amount",
            "extra_amount",
            "refunded_amount",
            "currency",
            "state",
            "reason",
            "paid_at",
            "received_at",
            "refunded_at",
        )
        validators: list = []

    def to_representation(self, instance: Payment) -> dict[str, Any]:
        return payment_document(instance)
