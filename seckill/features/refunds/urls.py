"""Serves the operators' routes that record a payment or a refund."""

from decimal import Decimal
from functools import partial
from typing import Any

from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.models import MAX_NAME_LENGTH, MAX_QUANTITY
from orders.models import Payment
from orders.payments.facts import FIELDS
from seckill.api.operator_orders import OrderView, ReasonSerializer, order_action
from seckill.api.serializers import PaymentSerializer
from seckill.api.views import OperatorView, urls_of
from seckill.features.refunds import support
from seckill.features.refunds.by_operators import mark_refunded
from seckill.middleware.idempotency import scoped_key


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


class OtherPaymentSerializer(ReasonSerializer):
    payment_id = serializers.CharField(max_length=MAX_NAME_LENGTH)


class OrderMoney(OrderView):
    codenames = {"pay": "pay_order", "refund": "refund_order"}
    safe_to_repeat = ("pay", "refund")

    @order_action(OtherPaymentSerializer)
    def pay(self, request: Request, pk: str) -> Response:
        """Pay an order with money that came another way, such as a bank transfer."""
        return self.act(support.pay, OtherPaymentSerializer)

    @order_action(RefundSerializer)
    def refund(self, request: Request, pk: str) -> Response:
        """Note that the shop has given a paid order's money back, or a part of it.

        Each request is one more refund, so send an Idempotency-Key with a part.
        """
        return self.act(partial(support.refund, key=scoped_key(request)), RefundSerializer)


class OwedPayments(OperatorView):
    queryset = Payment.objects.all()
    serializer_class = PaymentSerializer

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def refunded(self, request: Request, pk: str) -> Response:
        """Note that the shop has given this money back."""
        self.require_no_fields()
        return self.done(mark_refunded(payment=self.get_object()), _("Marked as refunded."))


urlpatterns = urls_of({"operator/orders": OrderMoney, "operator/payments": OwedPayments})
