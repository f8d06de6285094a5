"""What the shop's payment callback holds. seckill/gate/payments.py serves it."""

from decimal import Decimal

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.views import APIView

from orders.serializers import PaymentSerializer
from seckill.api.fields import CurrencyField, IdField, MoneyField

CALLBACK_PATH = "/api/v1/payments/callback"
_SIGNATURE_HEADERS = [
    OpenApiParameter(f"webhook-{name}", str, OpenApiParameter.HEADER, required=True)
    for name in ("id", "timestamp", "signature")
]


class PaymentFactsSerializer(serializers.Serializer):
    payment_id = serializers.CharField(max_length=255)
    order_id = IdField()
    amount = MoneyField(24, 6, min_value=Decimal(0))
    currency = CurrencyField()


class CallbackSerializer(serializers.Serializer):
    type = serializers.ChoiceField(["payment.succeeded", "payment.failed"])
    data = PaymentFactsSerializer()  # type: ignore[assignment]


class PaymentCallback(APIView):
    """Describes the gate's route for OpenAPI. This view is in no URLconf, and never runs."""

    @extend_schema(
        parameters=_SIGNATURE_HEADERS, request=CallbackSerializer, responses=PaymentSerializer
    )
    def post(self, request: Request) -> None:
        """Report a payment, signed as a Standard Webhook with SECKILL_PAYMENT_SECRET."""
