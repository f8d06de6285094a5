"""The operators' routes for goods, sales and blocks. They only call the services."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, viewsets
from rest_framework.authentication import TokenAuthentication
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from inventory import sales
from inventory.blocks import block_buyer
from inventory.common.ids import ID_PATTERN
from inventory.goods import delete_goods, save_goods
from inventory.models import Block, Goods, Sale
from inventory.states import STATES, in_state
from inventory.stock import adjust_stock
from orders.report import sale_report
from seckill.api.access import OperatorPermission
from seckill.api.filters import Filter, by_text, by_word
from seckill.api.operator_serializers import (
    BlockSerializer,
    GoodsSerializer,
    ReportSerializer,
    SaleSerializer,
    StockChangeSerializer,
)
from seckill.console.history import describe_stock_change, log_action
from seckill.middleware.idempotency import scoped_key
from seckill.middleware.ratelimit import rate_limit


@rate_limit("200/s")
class OperatorView(viewsets.GenericViewSet):
    authentication_classes = [TokenAuthentication]
    permission_classes = [OperatorPermission]
    lookup_value_regex = ID_PATTERN
    filters: dict[str, Filter] = {}
    codenames: dict[str, str] = {}  # The permissions of actions that have their own.

    def valid(self, serializer: type[Serializer]) -> dict[str, Any]:
        sent = serializer(data=self.request.data)
        sent.is_valid(raise_exception=True)
        return sent.validated_data

    def done(self, changed: Any, what: str) -> Response:
        log_action(self.request.user, changed, what)
        return Response(self.get_serializer(changed).data)


class OperatorGoods(OperatorView, viewsets.ModelViewSet):
    queryset = Goods.objects.all()
    serializer_class = GoodsSerializer

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = save_goods(goods=Goods(), values=serializer.validated_data)

    def perform_update(self, serializer: Any) -> None:
        save_goods(goods=serializer.instance, values=serializer.validated_data)

    def perform_destroy(self, instance: Goods) -> None:
        delete_goods(goods=instance)


class OperatorSales(OperatorView, viewsets.ModelViewSet):
    queryset = Sale.objects.for_display()
    serializer_class = SaleSerializer
    filters = {"state": by_word(STATES, in_state), "external_id": by_text()}
    codenames = {"report": "view_sale"}

    def perform_create(self, serializer: Any) -> None:
        key = scoped_key(self.request._request)
        serializer.instance = sales.create_sale(
            values=serializer.validated_data, idempotency_key=key
        )

    def perform_update(self, serializer: Any) -> None:
        values = serializer.validated_data
        serializer.instance = sales.update_sale(sale_id=serializer.instance.pk, values=values)
        log_action(self.request.user, serializer.instance, f"Changed {', '.join(values)}.")

    def perform_destroy(self, instance: Sale) -> None:
        sales.delete_sale(sale_id=instance.pk)

    @extend_schema(request=StockChangeSerializer, responses=SaleSerializer)
    @action(detail=True, methods=["post"])
    def stock(self, request: Request, pk: str) -> Response:
        """Add units, or remove unsold ones. Send an Idempotency-Key to make a retry safe."""
        sale_id = self.get_object().pk
        change, key = self.valid(StockChangeSerializer), scoped_key(request._request)
        sale = adjust_stock(sale_id=sale_id, **change, idempotency_key=key)
        return self.done(sale, describe_stock_change(**change))

    @extend_schema(responses=ReportSerializer)
    @action(detail=True)
    def report(self, request: Request, pk: str) -> Response:
        return Response(sale_report(self.get_object()))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, pk: str) -> Response:
        return self.done(sales.set_paused(sale_id=self.get_object().pk, paused=True), "Paused.")

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, pk: str) -> Response:
        return self.done(sales.set_paused(sale_id=self.get_object().pk, paused=False), "Resumed.")

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def end(self, request: Request, pk: str) -> Response:
        """End the sale for good. Purchases already accepted still become orders."""
        return self.done(sales.end_sale(sale_id=self.get_object().pk), "Ended.")


class OperatorBlocks(
    OperatorView, mixins.CreateModelMixin, mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet
):
    """Buyers who may buy in no sale. A change is in force within 2 s."""

    queryset = Block.objects.all()
    serializer_class = BlockSerializer
    filters = {"buyer": by_text()}

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = block_buyer(**serializer.validated_data)
        log_action(self.request.user, serializer.instance, "Blocked.")

    def perform_destroy(self, instance: Block) -> None:
        log_action(self.request.user, instance, "Unblocked.")
        instance.delete()
