"""Lets a buyer pay without money, to try a whole purchase. It is routed only with SECKILL_DEMO."""

from drf_spectacular.utils import extend_schema
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.database import database_now
from orders.actions import require_address
from orders.models import Order, Payment
from orders.payments.apply import apply_payments
from orders.payments.facts import SUCCEEDED, Callback
from orders.payments.record import record_payments
from seckill.api.access import BuyerAuthentication
from seckill.api.serializers import OrderSerializer
from seckill.api.views import ApiView
from seckill.auth.demo import require_local_caller
from seckill.middleware.ratelimit import rate_limit


@rate_limit("5/s")
class SandboxPayment(ApiView):
    authentication_classes = [BuyerAuthentication]

    @extend_schema(exclude=True)
    def post(self, request: Request, order_id: int) -> Response:
        require_local_caller(request)
        self.require_no_fields()
        order = get_object_or_404(Order.objects, pk=order_id, buyer=request.auth)
        require_address(order)
        callback = Callback(
            SUCCEEDED, f"sandbox-{order.pk}", order.pk, order.amount, order.currency
        )
        record_payments([(callback, database_now())])
        apply_payments(payments=Payment.objects.filter(order_id=order.pk))
        order.refresh_from_db()
        return Response(OrderSerializer(order).data)
