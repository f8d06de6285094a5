"""Lists the sales for buyers. The list reads only PostgreSQL, so it works without Redis."""

from typing import Any

from django.db.models import DecimalField
from django.db.models.expressions import RawSQL
from django_filters import FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.live.public_sale import stored_document
from inventory.models import DrawState, EntryRule, LatePayment, Sale
from inventory.states import PUBLIC_STATES, in_state
from seckill.api.filters import IdsFilter, TextFilter, TimeFilter, WordFilter
from seckill.api.operator_serializers import SlotSerializer
from seckill.api.pagination import SalePages
from seckill.api.serializers import ShownAmount
from seckill.api.views import ApiView
from seckill.middleware.ratelimit import rate_limit


class PublicVariantSerializer(serializers.Serializer):
    sku = serializers.CharField()
    name = serializers.CharField()
    price = ShownAmount()
    stock = serializers.IntegerField()
    remaining = serializers.IntegerField()


class PublicSaleSerializer(serializers.Serializer):
    """A sale as buyers see it."""

    id = serializers.IntegerField()
    external_id = serializers.CharField()
    goods = serializers.IntegerField()
    name = serializers.CharField()
    description = serializers.CharField()
    picture_url = serializers.CharField()
    price = ShownAmount()
    list_price = ShownAmount(allow_null=True)
    currency = serializers.CharField()
    stock = serializers.IntegerField()
    variants = PublicVariantSerializer(many=True)
    starts_at = serializers.DateTimeField()
    ends_at = serializers.DateTimeField()
    slots = SlotSerializer(many=True)
    campaign = serializers.IntegerField(allow_null=True)
    per_buyer_limit = serializers.IntegerField()
    max_holds_per_buyer = serializers.IntegerField(allow_null=True)
    presale = serializers.BooleanField(help_text="A buyer's token must have a certain claim.")
    payment_window_seconds = serializers.IntegerField()
    late_payment = serializers.ChoiceField(LatePayment.values)
    entry = serializers.ChoiceField(EntryRule.values)
    admit_per_second = serializers.IntegerField()
    draw_at = serializers.DateTimeField(allow_null=True)
    draw_state = serializers.ChoiceField(DrawState.values, allow_null=True)
    beacon = serializers.BooleanField(help_text="The raffle's draw will use a round of drand.")
    waiting_list = serializers.BooleanField()
    offer_window_seconds = serializers.IntegerField()
    needs_address = serializers.BooleanField()
    state = serializers.ChoiceField(PUBLIC_STATES)
    paused = serializers.BooleanField(help_text="Also before the start, unlike `state`.")
    remaining = serializers.IntegerField(help_text="With slots, of the running or the next one.")
    server_time = serializers.DateTimeField()
    seed_hash = serializers.CharField(allow_null=True)
    seed = serializers.CharField(allow_null=True)


def listed_sales() -> Any:
    return Sale.objects.published().filter(archived_at=None).for_display()


class PublicSaleFilters(FilterSet):
    state = WordFilter(PUBLIC_STATES, method=lambda sales, _, state: in_state(sales, state))
    external_id = TextFilter()
    ids = IdsFilter("pk", lookup_expr="in")
    starts_after = TimeFilter("starts_at", lookup_expr="gt")
    starts_before = TimeFilter("starts_at", lookup_expr="lt")
    ordering = WordFilter(["starts_at", "-starts_at"], method="by_start")

    def by_start(self, sales: Any, _name: str, ordering: str) -> Any:
        """Sales may share a start, so the cursor is one number that has the ID too."""
        key = RawSQL(
            "trunc(extract(epoch FROM starts_at) * 1e16) + inventory_sale.id", [], DecimalField()
        )
        return sales.annotate(start_key=key).order_by(ordering.replace("starts_at", "start_key"))


@rate_limit("100/s")
class SaleList(ApiView, generics.GenericAPIView):
    queryset = Sale.objects.none()
    pagination_class = SalePages
    filterset_class = PublicSaleFilters

    @extend_schema(operation_id="sales_list", responses=PublicSaleSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Sales that are published and not archived. Without `ordering`, the newest come first."""
        page = self.paginate_queryset(self.filter_queryset(listed_sales())) or []
        return self.get_paginated_response([stored_document(sale) for sale in page])
