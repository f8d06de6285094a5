"""Serves the operators' routes for goods and sales.

The views call the same services as the admin does, so both apply the same rules.
"""

from typing import Any

from django.utils.translation import gettext_lazy as _
from django_filters import FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.models import Goods, Sale
from inventory.states import STATES, in_state
from seckill.api.filters import TextFilter, WordFilter
from seckill.api.operator_serializers import (
    GoodsSerializer,
    ReportSerializer,
    SaleSerializer,
    StockChangeSerializer,
)
from seckill.api.views import OperatorView
from seckill.console.history import STOCK_CHANGED, log_changes, stock_change
from seckill.middleware.idempotency import scoped_key
from seckill.operating import sales, used_keys
from seckill.operating.adjustments import adjust_stock
from seckill.operating.report import sale_report
from seckill.operating.sales import delete_goods, save_goods
from seckill.operating.validation import settings_of


class OperatorGoods(OperatorView, viewsets.ModelViewSet):
    queryset = Goods.objects.all()
    serializer_class = GoodsSerializer

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = save_goods(goods=Goods(), values=serializer.validated_data)

    def perform_update(self, serializer: Any) -> None:
        goods, values = serializer.instance, serializer.validated_data
        old = {name: getattr(goods, name) for name in values}
        log_changes(self.request.user, save_goods(goods=goods, values=values), old, values)

    def perform_destroy(self, instance: Goods) -> None:
        delete_goods(goods=instance)


class SaleFilters(FilterSet):
    state = WordFilter(STATES, method=lambda sales, _, state: in_state(sales, state))
    external_id = TextFilter()


class OperatorSales(OperatorView, viewsets.ModelViewSet):
    queryset = Sale.objects.for_display()
    serializer_class = SaleSerializer
    filterset_class = SaleFilters
    codenames = {"report": "view_sale"}
    safe_to_repeat = ("create", "stock", "pause", "end")  # A late `resume` could undo a pause.

    def perform_create(self, serializer: Any) -> None:
        values, key = serializer.validated_data, scoped_key(self.request)
        serializer.instance = sales.create_sale(values=values, idempotency_key=key)

    def perform_update(self, serializer: Any) -> None:
        def update() -> None:
            old, values = settings_of(serializer.instance), serializer.validated_data
            serializer.instance = sale = sales.update_sale(
                sale_id=serializer.instance.pk, values=values
            )
            log_changes(self.request.user, sale, old, settings_of(sale))

        self.once(update)

    def perform_destroy(self, instance: Sale) -> None:
        sales.delete_sale(sale_id=instance.pk)

    @extend_schema(request=StockChangeSerializer, responses=SaleSerializer)
    @action(detail=True, methods=["post"])
    def stock(self, request: Request, pk: str) -> Response:
        """Add units, or remove unsold ones. Send an Idempotency-Key to make a retry safe."""
        sale_id = self.get_object().pk
        change, key = self.valid(StockChangeSerializer), scoped_key(request)
        is_repeat = used_keys.is_used(key)
        sale = adjust_stock(sale_id=sale_id, **change, idempotency_key=key)
        if is_repeat:
            return Response(self.get_serializer(sale).data)
        return self.done(sale, STOCK_CHANGED, **stock_change(**change))

    @extend_schema(responses=ReportSerializer)
    @action(detail=True)
    def report(self, request: Request, pk: str) -> Response:
        return Response(sale_report(self.get_object()))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, pk: str) -> Response:
        self.require_no_fields()
        return self.done(sales.set_paused(sale_id=self.get_object().pk, paused=True), _("Paused."))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, pk: str) -> Response:
        self.require_no_fields()
        sale = sales.set_paused(sale_id=self.get_object().pk, paused=False)
        return self.done(sale, _("Resumed."))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def end(self, request: Request, pk: str) -> Response:
        """End the sale for good. Purchases already accepted still become orders."""
        self.require_no_fields()
        return self.done(sales.end_sale(sale_id=self.get_object().pk), _("Ended."))
