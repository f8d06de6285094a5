"""Lets a buyer cancel their own order, once the gate has closed its checkouts.

The gate serves the reading of orders, since a crowd polls for them.
"""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.common.ids import ID_PATTERN
from orders.actions import cancel_order
from orders.models import Order
from seckill.api.access import BuyerAuthentication
from seckill.api.serializers import OrderSerializer
from seckill.api.views import ApiView
from seckill.middleware.ratelimit import rate_limit

ORDER_ID = OpenApiParameter("id", str, OpenApiParameter.PATH, pattern=f"^{ID_PATTERN}$")


class OwnOrderView(ApiView, viewsets.GenericViewSet):
    authentication_classes = [BuyerAuthentication]
    filter_backends = ()
    queryset = Order.objects.none()
    serializer_class = OrderSerializer
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> Any:
        return Order.objects.filter(buyer=str(self.request.auth))


@rate_limit("30/s")
class BuyerOrders(OwnOrderView):
    safe_to_repeat = ("cancel",)

    @extend_schema(parameters=[ORDER_ID], request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """Cancel an order that awaits payment, or was free. Its units go back on sale."""
        self.require_no_fields()
        order = self.get_object()
        cancel_order(order=order)
        return Response(OrderSerializer(order).data)
