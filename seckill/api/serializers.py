"""Describes an order, a payment and the shop's callback for OpenAPI.

The fields here only document them. What is sent is made in orders/documents.py, so that the gate,
DRF's routes and the webhooks all say exactly the same.
"""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from orders.documents import OrderFacts, PaymentFacts, order_document, payment_document
from orders.models import Order, Payment
from orders.models.orders import ADDRESS_PARTS
from orders.payments.senders import KINDS


@extend_schema_field({"type": "string", "format": "decimal"})
class ShownAmount(serializers.CharField):
    pass


class AddressSerializer(serializers.Serializer):
    """A part that was not given is empty. `country` is a code of two letters."""

    def get_fields(self) -> dict[str, Any]:
        return {part: serializers.CharField() for part in ADDRESS_PARTS}


class OrderSerializer(serializers.ModelSerializer):
    id = serializers.CharField()
    sale = serializers.IntegerField(source="sale_id")
    sale_external_id = serializers.CharField()
    sku = serializers.CharField()
    name = serializers.CharField(help_text="The sale's name when the order was placed.")
    variant_name = serializers.CharField()
    needs_address = serializers.BooleanField()
    address = AddressSerializer(allow_null=True)
    reference = serializers.CharField()
    amount = ShownAmount()
    payment_processing = serializers.BooleanField(help_text="Money is on its way. Ask for no more.")
    refunded_quantity = serializers.IntegerField()
    paid_at = serializers.DateTimeField(allow_null=True)

    class Meta:
        model = Order
        fields = tuple(
            "sale" if name == "sale_id" else name for name in OrderFacts.__struct_fields__
        )

    def to_representation(self, instance: Order) -> dict[str, Any]:
        return order_document(instance)


class PaymentSerializer(serializers.ModelSerializer):
    order_id = serializers.CharField()
    amount = serializers.CharField(read_only=True)
    extra_amount = ShownAmount()
    discount_amount = ShownAmount()
    refunded_amount = ShownAmount()
    failed_refund_amount = ShownAmount(help_text="Refunds that failed, and are still owed.")
    lost_amount = ShownAmount(help_text="Lost in disputes.")

    class Meta:
        model = Payment
        fields = PaymentFacts.__struct_fields__
        validators: list = []

    def to_representation(self, instance: Payment) -> dict[str, Any]:
        return payment_document(instance)


class PaymentFactsSerializer(serializers.Serializer):
    """`payment.processing` needs only `order_id`. A refund or a dispute needs only `payment_id`."""

    payment_id = serializers.CharField(max_length=255)
    order_id = serializers.CharField()
    amount = serializers.DecimalField(
        None, None, help_text="Of a refund: the total so far, or one part with `refund_id`."
    )
    currency = serializers.CharField()
    extra_amount = serializers.DecimalField(
        None,
        None,
        required=False,
        allow_null=True,
        help_text="Shipping and tax inside `amount`, of a payment or a refund.",
    )
    paid_at = serializers.DateTimeField(required=False, allow_null=True)
    discount_amount = serializers.DecimalField(
        None, None, required=False, allow_null=True, help_text="Taken off the order's amount."
    )
    refund_id = serializers.CharField(max_length=255, required=False)
    dispute_id = serializers.CharField(max_length=255, required=False)
    outcome = serializers.CharField(required=False, help_text="Of a closed dispute: won or lost.")
    occurred_at = serializers.DateTimeField(
        required=False, allow_null=True, help_text="Of a refund, its failure, or a dispute."
    )


class CallbackSerializer(serializers.Serializer):
    type = serializers.CharField(
        allow_blank=True, help_text=f"{', '.join(KINDS)}. Any other changes nothing."
    )
    data = PaymentFactsSerializer()  # type: ignore[assignment]
