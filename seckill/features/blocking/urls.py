"""Serves the operators' routes for the block list."""

from typing import Any

from django.utils.translation import gettext_lazy as _
from django_filters import FilterSet
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.common.errors import Code, Problem, invalid
from inventory.models import MAX_BUYER_LENGTH, Block
from orders.models import Order
from seckill.api.fields import IdField, InstantField, StrictSerializer
from seckill.api.filters import TextFilter
from seckill.api.operator_orders import ReasonSerializer
from seckill.api.views import OperatorView, urls_of
from seckill.console.history import log_action
from seckill.features.blocking import blocking
from seckill.features.blocking.blocking import MAX_BUYERS, PERMISSIONS


class BlockSerializer(StrictSerializer, serializers.ModelSerializer):
    buyer = serializers.CharField(max_length=MAX_BUYER_LENGTH)
    created_at = InstantField(read_only=True)

    class Meta:
        model = Block
        fields = ("id", "buyer", "reason", "created_at")


class BlockFilters(FilterSet):
    buyer = TextFilter()


class OperatorBlocks(
    OperatorView, mixins.CreateModelMixin, mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet
):
    """Buyers who may buy in no sale. A change is in force within 2 s."""

    queryset = Block.objects.all()
    serializer_class = BlockSerializer
    filterset_class = BlockFilters

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = blocking.block_buyer(**serializer.validated_data)
        log_action(self.request.user, serializer.instance, _("Blocked."))

    def perform_destroy(self, instance: Block) -> None:
        log_action(self.request.user, instance, _("Unblocked."))
        instance.delete()


class BlockingSerializer(ReasonSerializer):
    buyers = serializers.ListField(
        child=serializers.CharField(max_length=MAX_BUYER_LENGTH),
        max_length=MAX_BUYERS,
        required=False,
    )
    order_ids = serializers.ListField(
        child=IdField(), max_length=MAX_BUYERS, required=False, help_text="Their buyers count too."
    )
    dry_run = serializers.BooleanField(default=False, help_text="Only say what would happen.")


class CaseSerializer(serializers.Serializer):
    buyer = serializers.CharField()
    was_blocked = serializers.BooleanField()
    is_known = serializers.BooleanField(help_text="An order, an entry or a block had this name.")
    paid_orders = serializers.IntegerField(help_text="These stay as they are.")
    unpaid_orders = serializers.ListField(child=serializers.CharField())
    cancelled = serializers.ListField(child=serializers.CharField())
    not_cancelled = serializers.DictField(
        child=serializers.CharField(), help_text="By order ID, the cause."
    )


class OperatorBuyers(OperatorView):
    queryset = Order.objects.none()
    codenames = {"block": "cancel_order"}

    @extend_schema(
        request=BlockingSerializer,
        responses=inline_serializer(
            "Blocked", {"dry_run": serializers.BooleanField(), "buyers": CaseSerializer(many=True)}
        ),
    )
    @action(detail=False, methods=["post"])
    def block(self, request: Request) -> Response:
        """Block buyers, and cancel their unpaid orders. Repeat it while any is `not_cancelled`."""
        if not request.user.has_perms(PERMISSIONS):
            raise Problem(Code.FORBIDDEN)
        asked = self.valid(BlockingSerializer)
        order_ids = asked.get("order_ids", [])
        found = dict(Order.objects.filter(pk__in=order_ids).values_list("pk", "buyer"))
        if unknown := [str(each) for each in order_ids if each not in found]:
            raise invalid("order_ids", f"There is no such order: {', '.join(unknown[:10])}.")
        buyers = {*asked.get("buyers", []), *found.values()}
        if asked["dry_run"]:
            cases = blocking.look_up(buyers)
        else:
            cases = blocking.block_and_cancel(request.user, buyers, reason=asked["reason"])
        return Response(
            {"dry_run": asked["dry_run"], "buyers": CaseSerializer(cases, many=True).data}
        )


urlpatterns = urls_of({"operator/blocks": OperatorBlocks, "operator/buyers": OperatorBuyers})
