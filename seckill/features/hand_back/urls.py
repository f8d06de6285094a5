"""Serves the route by which the shop takes a sale's unsold units back."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.models import Sale
from seckill.api.views import OperatorView, urls_of
from seckill.console.history import log_action
from seckill.features.hand_back.handing import HANDED_BACK, hand_back, handed_back


class HandedBackVariantSerializer(serializers.Serializer):
    sku = serializers.CharField()
    handed_back = serializers.IntegerField(help_text="The total so far, of all calls.")


class HandedBackSerializer(serializers.Serializer):
    variants = HandedBackVariantSerializer(many=True)


class OperatorHandBack(OperatorView):
    queryset = Sale.objects.real()
    serializer_class = HandedBackSerializer
    safe_to_repeat = ("hand_back",)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], url_path="hand-back")
    def hand_back(self, request: Request, pk: str) -> Response:
        """Take a settled sale's unsold units out of its stock. It is safe to repeat."""
        self.require_no_fields()
        sale = self.get_object()
        if units := hand_back(sale_id=sale.pk):
            log_action(request.user, sale, HANDED_BACK, units=units)
        return Response({"variants": handed_back(sale)})


urlpatterns = urls_of({"operator/sales": OperatorHandBack})
