"""What a payment callback says. seckill/providers/ reads them, and the gate serves their routes."""

import contextlib
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.views import APIView

from orders.models import PAID_DECIMALS
from orders.payments.record import FAILED, PROCESSING, REFUNDED, SUCCEEDED, Callback
from orders.serializers import PaymentSerializer
from seckill.api.errors import as_problem
from seckill.api.fields import CurrencyField, IdField, InstantField, MoneyField
from seckill.spelling import read_number

PREFIX = "/api/v1/payments/"
KINDS = {f"payment.{kind}": kind for kind in (SUCCEEDED, FAILED, PROCESSING, REFUNDED)}
_SIGNATURE_HEADERS = [
    OpenApiParameter(f"webhook-{name}", str, OpenApiParameter.HEADER, required=True)
    for name in ("id", "timestamp", "signature")
]


class _PaidAmount(MoneyField):
    """Also with marks between its thousands, a decimal comma, or a float's noise."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(24, PAID_DECIMALS, **kwargs)

    def to_internal_value(self, data: Any) -> Decimal:
        try:
            amount = Decimal(str(data).strip())
        except ArithmeticError:
            amount = read_number(str(data))
        with contextlib.suppress(ArithmeticError):
            amount = round(amount, PAID_DECIMALS)
        return super().to_internal_value(amount)


class _PaidAt(InstantField):
    """Also as Unix time. One that cannot be read is left out, since the money matters more."""

    def run_validation(self, data: Any = serializers.empty) -> datetime | None:
        with contextlib.suppress(serializers.ValidationError, ValueError, OverflowError, OSError):
            if type(data) not in (int, float) and not str(data).isdecimal():
                return super().run_validation(data)
            seconds = float(data)
            return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
        return None


class PaymentFactsSerializer(serializers.Serializer):
    """`payment.processing` needs only `order_id`, and `payment.refunded` only `payment_id`."""

    payment_id = serializers.CharField(max_length=255)
    order_id = IdField()
    amount = _PaidAmount(help_text="Of a refund: the total so far, or one part with `refund_id`.")
    currency = CurrencyField()
    extra_amount = _PaidAmount(
        required=False, allow_null=True, help_text="Shipping and tax inside `amount`."
    )
    paid_at = _PaidAt(required=False, allow_null=True)
    refund_id = serializers.CharField(max_length=255, required=False)


class _Processing(serializers.Serializer):
    order_id = IdField()


class _Refund(serializers.Serializer):
    payment_id = serializers.CharField(max_length=255)
    amount = _PaidAmount(required=False, allow_null=True)
    refund_id = serializers.CharField(max_length=255, required=False, allow_null=True)


_FACTS = PaymentFactsSerializer()
_READERS: dict[str, Any] = {PROCESSING: _Processing(), REFUNDED: _Refund()}


def read_facts(kind: str, data: object) -> Callback:
    """Raises Problem."""
    try:
        facts = _READERS.get(kind, _FACTS).run_validation(data)
    except serializers.ValidationError as error:
        raise as_problem(serializers.ValidationError({"data": error.detail})) or error from error
    return Callback(kind, **{name: fact for name, fact in facts.items() if fact is not None})


class CallbackSerializer(serializers.Serializer):
    type = serializers.CharField(
        allow_blank=True, help_text=f"{', '.join(KINDS)}. Any other changes nothing."
    )
    data = PaymentFactsSerializer()  # type: ignore[assignment]


# These describe the gate's routes for OpenAPI. They are in no URLconf, and never run.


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
