"""The operators' routes. Like the admin, they only call the services."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import viewsets
from rest_framework.authentication import TokenAuthentication
from rest_framework.decorators import action
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from inventory import sales
from inventory.common.ids import ID_PATTERN
from inventory.goods import delete_goods, save_goods
from inventory.models import Goods, Sale
from inventory.stock import adjust_stock
from orders.models import Payment
from orders.payments.apply import mark_refunded
from orders.serializers import PaymentSerializer
from seckill.api.access import OperatorPermission
from seckill.api.operator_serializers import GoodsSerializer, SaleSerializer, StockChangeSerializer
from seckill.api.orders import OrderReading
from seckill.console.history import log_action
from seckill.middleware.idempotency import scoped_key
from seckill.middleware.ratelimit import rate_limit


@rate_limit("200/s")
class OperatorView(viewsets.GenericViewSet):
    authentication_classes = [TokenAuthentication]
    permission_classes = [OperatorPermission]
    lookup_value_regex = ID_PATTERN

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
    queryset = Sale.objects.select_related("goods")
    serializer_class = SaleSerializer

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
        change = StockChangeSerializer(data=request.data)
        change.is_valid(raise_exception=True)
        key = scoped_key(request._request)
        sale = adjust_stock(sale_id=sale_id, **change.validated_data, idempotency_key=key)
        return self.done(sale, "Stock {delta:+d}: {reason}".format(**change.validated_data))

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


class OperatorOrders(OperatorView, OrderReading):
    pass


@extend_schema_view(
    list=extend_schema(parameters=[OpenApiParameter("state", str, enum=Payment.State.values)])
)
class OperatorPayments(OperatorView, viewsets.ReadOnlyModelViewSet):
    queryset = Payment.objects.all()
    serializer_class = PaymentSerializer

    def filter_queryset(self, queryset: Any) -> Any:
        state = self.request.query_params.get("state", "").strip().lower()
        if state and state not in Payment.State.values:
            raise ValidationError({"state": [f"Use one of {', '.join(Payment.State.values)}."]})
        return queryset.filter(state=state) if state else queryset

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def refunded(self, request: Request, pk: str) -> Response:
        """Note that the shop has given this money back."""
        return self.done(mark_refunded(payment=self.get_object()), "Marked as refunded.")
