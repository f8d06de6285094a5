"""Serves the books to operators."""

from datetime import UTC
from typing import Any

from django_filters import FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.common.errors import invalid
from inventory.common.features import collect
from orders.models import Order
from orders.payments.apply import BY_OPERATOR
from seckill.api.filters import IdFilter, TextFilter, TimeFilter, WordFilter
from seckill.api.views import OperatorView
from seckill.features.refunds.books.transactions import (
    KINDS,
    SHOP,
    Period,
    all_payments,
    transactions,
    with_news_in,
)

_PROVIDERS = [SHOP, BY_OPERATOR, *(each.name for each in collect("providers", "PROVIDERS"))]


class TransactionSerializer(serializers.Serializer):
    kind = serializers.ChoiceField(KINDS)
    occurred_at = serializers.DateTimeField(default_timezone=UTC)
    provider = serializers.CharField()
    payment_id = serializers.CharField()
    id = serializers.CharField(allow_null=True, help_text="The provider's ID, if it gave one.")
    order_id = serializers.CharField(allow_null=True, help_text="Null if no such order exists.")
    amount = serializers.CharField(help_text="It is negative if the money left the shop.")
    currency = serializers.CharField()


def _of_sale(payments: Any, _: str, sale_id: int) -> Any:
    return payments.filter(order_id__in=Order.objects.filter(sale=sale_id).values("pk"))


def _of_provider(payments: Any, _: str, name: str) -> Any:
    return payments.filter(provider="" if name == SHOP else name)


def _left_to_the_view(payments: Any, *_: object) -> Any:
    return payments


class TransactionFilters(FilterSet):
    since = TimeFilter(method=_left_to_the_view)
    until = TimeFilter(method=_left_to_the_view, help_text="This moment is left out.")
    sale = IdFilter(method=_of_sale)
    provider = WordFilter(_PROVIDERS, method=_of_provider)
    payment_id = TextFilter()


class OperatorTransactions(OperatorView):
    queryset = all_payments()
    serializer_class = TransactionSerializer
    filterset_class = TransactionFilters

    @extend_schema(responses=TransactionSerializer(many=True))
    def list(self, request: Request) -> Response:
        """A page has the rows of up to 100 payments. Follow `next`, even from an empty page."""
        payments = self.filter_queryset(self.get_queryset())
        asked = TransactionFilters(request.query_params, payments).form
        asked.full_clean()
        period = Period(asked.cleaned_data["since"], asked.cleaned_data["until"])
        if period.since and period.until and period.until <= period.since:
            raise invalid("until", "It must be after `since`.")
        page = self.paginate_queryset(with_news_in(payments, period)) or []
        rows = self.get_serializer(transactions(page, period), many=True)
        return self.get_paginated_response(rows.data)
