"""Writes the shop's webhooks, inside the caller's transaction."""

from collections.abc import Iterable

import msgspec
from django.conf import settings
from django.db.models.functions import Now
from django.utils import timezone

from orders.models import Event, Order, Payment
from orders.serializers import OrderSerializer, PaymentSerializer


def announce(event_type: str, order_ids: list[int]) -> None:
    if settings.SECKILL_WEBHOOK_URL:
        orders = Order.objects.filter(pk__in=order_ids).order_by("pk")
        _write(event_type, OrderSerializer(orders, many=True).data)


def announce_refund(payment: Payment) -> None:
    if settings.SECKILL_WEBHOOK_URL:
        order = Order.objects.filter(pk=payment.order_id).first()
        data = OrderSerializer(order).data if order else {"id": str(payment.order_id)}
        _write("order.refund_due", [{**data, "payment": dict(PaymentSerializer(payment).data)}])


def _write(event_type: str, documents: Iterable[dict]) -> None:
    now = timezone.now()
    Event.objects.bulk_create(
        Event(
            type=event_type,
            due_at=Now(),
            body=msgspec.json.encode({"type": event_type, "timestamp": now, "data": data}).decode(),
        )
        for data in documents
    )
