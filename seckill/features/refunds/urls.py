"""Serves the operators' routes that record a payment or a refund, and that list them."""

from decimal import Decimal
from typing import Any

from django.db import transaction
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.common.errors import Code, Problem
from inventory.models import MAX_NAME_LENGTH, MAX_QUANTITY
from orders.models import Payment
from orders.payments.facts import FIELDS
from seckill.api.operator_orders import OrderView, ReasonSerializer, order_action
from seckill.api.serializers import PaymentSerializer
from seckill.api.views import OperatorView, urls_of
from seckill.console.history import log_action
from seckill.features.refunds import support
from seckill.features.refunds.books.api import OperatorTransactions
from seckill.features.refunds.by_operators import mark_refunded, why_not_paid


@extend_schema_field({"type": "string", "format": "decimal", "nullable": True})
class AmountField(serializers.Field):
    """Reads an amount that was paid or refunded, in any spelling that a callback may use."""

    def to_internal_value(self, data: Any) -> Decimal:
        return FIELDS["amount"](data)


class RefundSerializer(ReasonSerializer):
    restock = serializers.BooleanField(default=False, help_text="Put the units back on sale.")
    quantity = serializers.IntegerField(
        min_value=0,
        max_value=MAX_QUANTITY,
        default=None,
        allow_null=True,
        help_text="The units of this refund.",
    )
    amount = AmountField(default=None, allow_null=True, help_text="The money of this refund.")
    extra_amount = AmountField(
        default=None, allow_null=True, help_text="The shipping and tax inside this refund."
    )
    payment_id = serializers.CharField(
        max_length=MAX_NAME_LENGTH,
        required=False,
        help_text="The payment that paid the order. An order with `refund_due` needs it.",
    )


class OtherPaymentSerializer(ReasonSerializer):
    payment_id = serializers.CharField(max_length=MAX_NAME_LENGTH)


class OrderMoney(OrderView):
    codenames = {"pay": "pay_order", "refund": "refund_order"}
    safe_to_repeat = ("pay", "refund")

    @order_action(OtherPaymentSerializer)
    def pay(self, request: Request, pk: str) -> Response:
        """Pay an order with money that came another way, such as a bank transfer.

        If the order cannot get its units back, the answer is 409 with the cause. The payment is
        recorded all the same, and is owed back.
        """
        answer = self.act(support.pay, OtherPaymentSerializer)
        if cause := why_not_paid(self.valid(OtherPaymentSerializer)["payment_id"]):
            raise Problem(Code.INVALID_TRANSITION, cause)
        return answer

    @order_action(RefundSerializer)
    def refund(self, request: Request, pk: str) -> Response:
        """Note that the shop has given a paid order's money back, or a part of it.

        Each request is one more refund, so send an Idempotency-Key with a part. What an order
        with `refund_due` owes is settled by /operator/payments/{id}/refunded instead.
        """
        with transaction.atomic():
            return self.act(support.refund, RefundSerializer)


class OwedPayments(OperatorView):
    queryset = Payment.objects.all()
    serializer_class = PaymentSerializer

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def refunded(self, request: Request, pk: str) -> Response:
        """Note that the shop has given this money back."""
        self.require_no_fields()
        payment, text = self.get_object(), _("Marked as refunded.")
        with transaction.atomic():
            self.once(lambda: log_action(request.user, mark_refunded(payment=payment), text))
        return Response(self.get_serializer(self.get_object()).data)


urlpatterns = urls_of(
    {
        "operator/orders": OrderMoney,
        "operator/payments": OwedPayments,
        "operator/transactions": OperatorTransactions,
    }
)
