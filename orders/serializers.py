"""An order and a payment as the API and the webhooks show them."""

from datetime import UTC
from typing import Any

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


class OrderSerializer(serializers.ModelSerializer):
    id = serializers.CharField()
    sale = serializers.IntegerField(source="sale_id")
    sku = serializers.CharField()
    reference = serializers.CharField()
    amount = ShownAmount()
    created_at = serializers.DateTimeField(default_timezone=UTC)
    pay_by = serializers.DateTimeField(default_timezone=UTC)
    paid_at = serializers.DateTimeField(default_timezone=UTC, allow_null=True)
    updated_at = serializers.DateTimeField(default_timezone=UTC)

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


class PaymentSerializer(serializers.ModelSerializer):
    order_id = serializers.CharField()
    amount = serializers.SerializerMethodField()
    extra_amount = ShownAmount()
    refunded_amount = ShownAmount()
    received_at = serializers.DateTimeField(default_timezone=UTC)
    paid_at = serializers.DateTimeField(default_timezone=UTC, allow_null=True)
    refunded_at = serializers.DateTimeField(default_timezone=UTC, allow_null=True)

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

    def get_amount(self, payment: Payment) -> str:
        """The currency's decimals, or as many more as were paid."""
        return format_amount(payment.amount, payment.currency)
