"""An order and a payment as the API and the webhooks show them."""

from datetime import UTC

from rest_framework import serializers

from orders.models import Order, Payment


class OrderSerializer(serializers.ModelSerializer):
    id = serializers.CharField()
    sku = serializers.CharField()
    reference = serializers.CharField()
    created_at = serializers.DateTimeField(default_timezone=UTC)
    pay_by = serializers.DateTimeField(default_timezone=UTC)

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
            "created_at",
        )


class PaymentSerializer(serializers.ModelSerializer):
    order_id = serializers.CharField()
    amount = serializers.SerializerMethodField()
    received_at = serializers.DateTimeField(default_timezone=UTC)
    refunded_at = serializers.DateTimeField(default_timezone=UTC, allow_null=True)

    class Meta:
        model = Payment
        fields = (
            *("id", "payment_id", "order_id", "amount", "currency"),
            *("state", "reason", "received_at", "refunded_at"),
        )
        validators: list = []

    def get_amount(self, payment: Payment) -> str:
        """Two decimals, or as many more as were paid."""
        cents = round(payment.amount, 2)
        return f"{cents if cents == payment.amount else payment.amount.normalize():f}"
