"""Serves the operators' routes that export and erase a buyer."""

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.models import MAX_BUYER_LENGTH
from orders.models import Order
from seckill.api.fields import StrictSerializer
from seckill.api.views import OperatorView, urls_of
from seckill.features.privacy.erasure import erase_and_log
from seckill.features.privacy.export import PERMISSIONS, export_buyer


class BuyerSerializer(StrictSerializer):
    buyer = serializers.CharField(max_length=MAX_BUYER_LENGTH, trim_whitespace=False)


class ErasureSerializer(BuyerSerializer):
    lift_block = serializers.BooleanField(
        default=False, help_text="Without it, a blocked buyer is not erased, and the answer is 409."
    )


class OperatorErasure(OperatorView):
    queryset = Order.objects.none()
    codenames = {"erase": "erase_buyer", "export": "erase_buyer"}

    @extend_schema(request=BuyerSerializer, responses=OpenApiTypes.OBJECT)
    @action(detail=False, methods=["post"])
    def export(self, request: Request) -> Response:
        """Give all that is stored of a buyer, as one list for each kind of record."""
        if not request.user.has_perms(PERMISSIONS):
            raise PermissionDenied
        return Response(export_buyer(**self.valid(BuyerSerializer)))

    @extend_schema(
        request=ErasureSerializer,
        responses=inline_serializer(
            "Erased",
            {
                "orders": serializers.IntegerField(),
                "found": serializers.BooleanField(help_text="Whether any record had this name."),
                "block_lifted": serializers.BooleanField(help_text="If so, they can buy again."),
            },
        ),
    )
    @action(detail=False, methods=["post"])
    def erase(self, request: Request) -> Response:
        """Remove a buyer's name and addresses. Their orders stay, under an alias."""
        traces = erase_and_log(request.user, **self.valid(ErasureSerializer))
        return Response(
            {
                "orders": len(traces.order_ids),
                "found": traces.found,
                "block_lifted": traces.block_id is not None,
            }
        )


urlpatterns = urls_of({"operator/buyers": OperatorErasure})
