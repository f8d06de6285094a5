"""Serves the two routes that set an order's address: the buyer's, and support's."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from seckill.api.fields import StrictSerializer
from seckill.api.operator_orders import OrderView
from seckill.api.orders import ORDER_ID, OwnOrderView
from seckill.api.serializers import OrderSerializer
from seckill.api.views import urls_of
from seckill.features.addresses.addresses import correct_address, set_address
from seckill.features.addresses.cleaning import MAX_LENGTH
from seckill.middleware.ratelimit import rate_limit


def _part(help_text: str | None = None, *, required: bool = False) -> serializers.CharField:
    return serializers.CharField(
        max_length=MAX_LENGTH,
        required=required,
        allow_blank=True,
        allow_null=not required,
        help_text=help_text,
    )


class NewAddressSerializer(StrictSerializer):
    name = _part(required=True)
    phone = _part(required=True)
    country = _part("Its code of two letters, or its English name.", required=True)
    region = _part("The province or state, where the country needs one.")
    city = _part("Needed in nearly all countries.")
    postal_code = _part("Where the country needs one.")
    line1 = _part(required=True)
    line2 = _part()


described = extend_schema(
    parameters=[ORDER_ID], request=NewAddressSerializer, responses=OrderSerializer
)


@rate_limit("30/m")
class OwnAddress(OwnOrderView):
    safe_to_repeat = ("address",)

    @described
    @action(detail=True, methods=["put"])
    def address(self, request: Request, pk: str) -> Response:
        """Give the delivery address. Once the order is paid, only a missing one can be given."""
        order, parts = self.get_object(), self.valid(NewAddressSerializer)
        self.once(lambda: set_address(order=order, parts=parts))
        order.refresh_from_db()
        return Response(OrderSerializer(order).data)


class CorrectedAddress(OrderView):
    codenames = {"address": "readdress_order"}
    safe_to_repeat = ("address",)

    @described
    @action(detail=True, methods=["put"])
    def address(self, request: Request, pk: str) -> Response:
        """Replace the address of an order that awaits payment, or is paid."""
        return self.act(correct_address, NewAddressSerializer)


urlpatterns = urls_of({"orders": OwnAddress, "operator/orders": CorrectedAddress})
