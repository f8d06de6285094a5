"""The list of sales."""

from typing import Any

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.live.public_sale import STATES, PublicSale
from inventory.models import Entry, Sale
from seckill.middleware.ratelimit import rate_limit


class PublicSaleSerializer(serializers.Serializer):
    """A sale as buyers see it."""

    id = serializers.IntegerField()
    goods = serializers.IntegerField()
    name = serializers.CharField()
    description = serializers.CharField()
    picture_url = serializers.CharField()
    price = serializers.DecimalField(12, 2)
    currency = serializers.CharField()
    stock = serializers.IntegerField()
    starts_at = serializers.DateTimeField()
    ends_at = serializers.DateTimeField()
    per_buyer_limit = serializers.IntegerField()
    payment_window_seconds = serializers.IntegerField()
    entry = serializers.ChoiceField(Entry.values)
    admit_per_second = serializers.IntegerField()
    state = serializers.ChoiceField(STATES)
    remaining = serializers.IntegerField()
    server_time = serializers.DateTimeField()
    seed_hash = serializers.CharField(allow_null=True)
    seed = serializers.CharField(allow_null=True)


def listed_sales() -> Any:
    return Sale.objects.filter(archived_at=None).select_related("goods")


def public_document(sale: Sale) -> dict[str, object]:
    """From PostgreSQL, so `remaining` still counts the units of queued claims."""
    return PublicSale.of(sale).document(sale.unsold, timezone.now())


@rate_limit("100/s")
class SaleList(generics.GenericAPIView):
    @extend_schema(operation_id="sales_list", responses=PublicSaleSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Sales that are not archived, newest first."""
        page = self.paginate_queryset(listed_sales()) or []
        return self.get_paginated_response([public_document(sale) for sale in page])
