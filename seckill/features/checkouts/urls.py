"""Serves the operators' route that releases an order whose checkout cannot be closed."""

from rest_framework.request import Request
from rest_framework.response import Response

from seckill.api.operator_orders import OrderView, ReasonSerializer, order_action
from seckill.api.views import urls_of
from seckill.features.checkouts.releasing import release


class HeldOrders(OrderView):
    codenames = {"release": "release_order"}
    safe_to_repeat = ("release",)

    @order_action(ReasonSerializer)
    def release(self, request: Request, pk: str) -> Response:
        """Free an order's units although its provider has not said that it is unpaid.

        The buyer may have paid, or may still pay. That money may then have to be refunded.
        """
        return self.act(release, ReasonSerializer)


urlpatterns = urls_of({"operator/orders": HeldOrders})
