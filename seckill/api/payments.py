"""Describes the payment routes for OpenAPI.

The gate serves those routes, and orders/payments/ reads their bodies. These views are in no
URLconf, and never run.
"""

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.views import APIView

from orders.payments.providers.shop import KINDS
from seckill.api.serializers import PaymentSerializer, ShownAmount

_SIGNATURE_HEADERS = [
    OpenApiParameter(f"webhook-{name}", str, OpenApiParameter.HEADER, required=True)
    for name in ("id", "timestamp", "signature")
]


class PaymentFactsSerializer(serializers.Serializer):
    """`payment.processing` needs only `order_id`, and `payment.refunded` only `payment_id`."""

    payment_id = serializers.CharField(max_length=255)
    order_id = serializers.CharField()
    amount = ShownAmount(help_text="Of a refund: the total so far, or one part with `refund_id`.")
    currency = serializers.CharField()
    extra_amount = ShownAmount(
        required=False, allow_null=True, help_text="Shipping and tax inside `amount`."
    )
    paid_at = serializers.DateTimeField(required=False, allow_null=True)
    refund_id = serializers.CharField(max_length=255, required=False)


class CallbackSerializer(serializers.Serializer):
    type = serializers.CharField(
        allow_blank=True, help_text=f"{', '.join(KINDS)}. Any other changes nothing."
    )
    data = PaymentFactsSerializer()  # type: ignore[assignment]


class PaymentCallback(APIView):
    @extend_schema(
        parameters=_SIGNATURE_HEADERS, request=CallbackSerializer, responses=PaymentSerializer
    )
    def post(self, request: Request) -> None:
        """Report a payment, signed as a Standard Webhook with SECKILL_PAYMENT_SECRET.

        Where no payment is concerned, the answer has only a `state`: applied, waiting or ignored.
        """


class ProviderNotification(APIView):
    @extend_schema(request=OpenApiTypes.OBJECT, responses={200: None})
    def post(self, request: Request) -> None:
        """The provider's own notification, answered as it expects. 404 until it is configured."""
