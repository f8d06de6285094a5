"""The shop's payment callback."""

from decimal import Decimal

from django.conf import settings
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView
from standardwebhooks import Webhook, WebhookVerificationError

from inventory.common.errors import Code, Problem
from orders.payments.apply import record_payment
from orders.serializers import PaymentSerializer
from seckill.api.fields import CurrencyField, MoneyField, required_id
from seckill.middleware.ratelimit import rate_limit

_SIGNATURE_HEADERS = [
    OpenApiParameter(f"webhook-{name}", str, OpenApiParameter.HEADER, required=True)
    for name in ("id", "timestamp", "signature")
]


class PaymentFactsSerializer(serializers.Serializer):
    payment_id = serializers.CharField(max_length=255)
    order_id = serializers.CharField()
    amount = MoneyField(24, 6, min_value=Decimal(0))
    currency = CurrencyField()

    def validate_order_id(self, text: str) -> int:
        return required_id(text, "order_id")


class CallbackSerializer(serializers.Serializer):
    type = serializers.ChoiceField(["payment.succeeded", "payment.failed"])
    data = PaymentFactsSerializer()  # type: ignore[assignment]


@rate_limit("1000/s")
class PaymentCallback(APIView):
    @extend_schema(
        parameters=_SIGNATURE_HEADERS, request=CallbackSerializer, responses=PaymentSerializer
    )
    def post(self, request: Request) -> Response:
        """Report a payment, signed as a Standard Webhook with SECKILL_PAYMENT_SECRET."""
        try:
            signer = Webhook(settings.SECKILL_PAYMENT_SECRET)
            signer.verify(request.body, dict(request.headers), json_parse=False)
        except WebhookVerificationError as error:
            raise Problem(Code.UNAUTHENTICATED, f"{error}.") from error
        callback = CallbackSerializer(data=request.data)
        callback.is_valid(raise_exception=True)
        succeeded = callback.validated_data["type"] == "payment.succeeded"
        payment = record_payment(**callback.validated_data["data"], succeeded=succeeded)
        return Response(PaymentSerializer(payment).data)
