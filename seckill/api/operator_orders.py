"""Serves the operators' routes for orders, payments and events, as a shop's tools need."""

import json
from typing import Any

from django_filters import FilterSet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.models import OF_A_REHEARSAL
from orders import outbox
from orders.models import OVERDUE, OWED, Event, Order, Payment, Status
from seckill.api.fields import InstantField, StrictSerializer
from seckill.api.filters import IdFilter, OrderIdFilter, TextFilter, TimeFilter, WordFilter
from seckill.api.orders import ORDER_ID
from seckill.api.pagination import Feed
from seckill.api.serializers import OrderSerializer, PaymentSerializer
from seckill.api.views import OperatorView
from seckill.console import support


class ReasonSerializer(StrictSerializer):
    reason = serializers.CharField(max_length=200)


class ExtensionSerializer(ReasonSerializer):
    pay_by = InstantField()


class EventDataSerializer(OrderSerializer):
    """The order as it then was."""

    payment = PaymentSerializer(required=False, help_text="If the event is about one.")
    actor = serializers.CharField(required=False, help_text="The operator, if one did this.")
    reason = serializers.CharField(required=False)

    class Meta(OrderSerializer.Meta):
        fields: Any = (*OrderSerializer.Meta.fields, "payment", "actor", "reason")


class EventSerializer(serializers.Serializer):
    """A webhook's body. The feed adds `id` and `webhook_id`."""

    id = serializers.IntegerField(required=False)
    webhook_id = serializers.CharField(required=False)
    type = serializers.ChoiceField(list(outbox.TYPES))
    timestamp = serializers.DateTimeField()
    data = EventDataSerializer()  # type: ignore[assignment]


def order_action(request: type[serializers.Serializer]) -> Any:
    describe = extend_schema(parameters=[ORDER_ID], request=request, responses=OrderSerializer)
    return lambda method: describe(action(detail=True, methods=["post"])(method))


class OrderView(OperatorView):
    queryset = Order.objects.exclude(OF_A_REHEARSAL).prefetch_related("sale")
    serializer_class = OrderSerializer

    def act(self, change: Any, serializer: type[serializers.Serializer]) -> Response:
        order, values = self.get_object(), self.valid(serializer)
        self.once(lambda: change(self.request.user, order, **values))
        order.refresh_from_db()
        return Response(OrderSerializer(order).data)


class OrderFilters(FilterSet):
    sale = IdFilter()
    sale_external_id = TextFilter("sale__external_id")
    buyer = TextFilter()
    status = WordFilter(Status.values)
    overdue = WordFilter(["true"], method=lambda orders, *_: orders.filter(OVERDUE))
    sku = TextFilter(lookup_expr="iexact")
    reference = TextFilter()
    updated_since = TimeFilter("updated_at", lookup_expr="gte")


@extend_schema_view(retrieve=extend_schema(parameters=[ORDER_ID]))
class OperatorOrders(OrderView, viewsets.ReadOnlyModelViewSet):
    filterset_class = OrderFilters
    codenames = {"cancel": "cancel_order", "extend": "extend_order"}
    safe_to_repeat = ("cancel", "extend")

    @order_action(ReasonSerializer)
    def cancel(self, request: Request, pk: str) -> Response:
        """Cancel an order that awaits payment, or was free."""
        return self.act(support.cancel, ReasonSerializer)

    @order_action(ExtensionSerializer)
    def extend(self, request: Request, pk: str) -> Response:
        """Give an order that awaits payment a later deadline."""
        return self.act(support.extend, ExtensionSerializer)


class PaymentFilters(FilterSet):
    state = WordFilter(Payment.State.values)
    owed = WordFilter(["true"], method=lambda payments, *_: payments.filter(OWED))
    order = OrderIdFilter("order_id")


class OperatorPayments(OperatorView, viewsets.ReadOnlyModelViewSet):
    queryset = Payment.objects.all()
    serializer_class = PaymentSerializer
    filterset_class = PaymentFilters


class OperatorEvents(OperatorView):
    queryset = Event.objects.all()
    pagination_class = Feed

    @extend_schema(responses=EventSerializer(many=True))
    def list(self, request: Request) -> Response:
        """Oldest first. Keep the last `id` that you have dealt with, and send it as `after`."""
        results = [
            {"id": event.pk, "webhook_id": event.webhook_id, **json.loads(event.body)}
            for event in self.paginate_queryset(self.get_queryset()) or []
        ]
        return self.get_paginated_response(results)
