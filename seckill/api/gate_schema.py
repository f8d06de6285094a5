"""Describes the gate's routes for OpenAPI. These views are in no URLconf and never run."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import serializers as fields
from rest_framework.views import APIView

from inventory.common.idempotency import MAX_KEY_LENGTH
from inventory.common.ids import ID_PATTERN
from inventory.models import MAX_NAME_LENGTH, MAX_QUANTITY
from orders.payments.providers import PROVIDERS
from seckill.api.access import BuyerAuthentication
from seckill.api.orders import OrderReading
from seckill.api.payments import PaymentCallback, ProviderNotification
from seckill.api.public import PublicSaleSerializer
from seckill.gate.payments import PREFIX

SALE = OpenApiParameter("id", int, OpenApiParameter.PATH)
ORDER = OpenApiParameter("order_id", str, OpenApiParameter.PATH, pattern=f"^{ID_PATTERN}$")
KEY = OpenApiParameter(
    "Idempotency-Key",
    {"type": "string", "minLength": 1, "maxLength": MAX_KEY_LENGTH},
    OpenApiParameter.HEADER,
    required=True,
)
TICKET = OpenApiParameter("ticket", str, description="Part of a `purchase_url`.")

_NAME: dict[str, Any] = {"required": False, "allow_blank": True, "max_length": MAX_NAME_LENGTH}
PURCHASE = inline_serializer(
    "Purchase",
    {
        "quantity": fields.IntegerField(min_value=1, max_value=MAX_QUANTITY, default=1),
        "sku": fields.CharField(help_text="Needed if the sale has several variants.", **_NAME),
        "reference": fields.CharField(help_text="The shop's own text, kept on the order.", **_NAME),
    },
)
RESULT = inline_serializer(
    "PurchaseResult",
    {
        "order_id": fields.CharField(),
        "state": fields.ChoiceField(["queued", "ordered", "failed"]),
        "code": fields.CharField(required=False),
    },
)
CHALLENGE = inline_serializer(
    "Challenge", {"challenge_id": fields.CharField(), "image": fields.CharField()}
)
SOLUTION = inline_serializer(
    "Solution",
    {"challenge_id": fields.CharField(required=False), "answer": fields.CharField(required=False)},
)
URL = inline_serializer("Ticket", {"purchase_url": fields.CharField()})
PLACE = inline_serializer(
    "Place",
    {
        "state": fields.ChoiceField(["waiting", "admitted", "sold_out", "limit_reached"]),
        "position": fields.IntegerField(allow_null=True),
        "ahead": fields.IntegerField(allow_null=True),
        "estimated_wait_seconds": fields.IntegerField(allow_null=True),
        "poll_after_seconds": fields.IntegerField(),
        "paused": fields.BooleanField(),
        "draw_open": fields.BooleanField(),
        "draw_number": fields.IntegerField(allow_null=True),
        "purchase_url": fields.CharField(required=False),
        "turn_seconds_left": fields.IntegerField(required=False),
    },
)


def _route(method: str, suffix: str, name: str, text: str, *more: Any, **schema: Any) -> tuple:
    schema.setdefault("request", None)
    describe = extend_schema(
        operation_id=name, description=text, parameters=[SALE, *more], **schema
    )
    members = {
        method.lower(): describe(lambda self, request: None),
        "authentication_classes": [BuyerAuthentication] if suffix else [],
    }
    view: Any = type(name, (APIView,), members)
    path = "/api/v1/sales/{id}" + suffix
    return path, path, method, view.as_view()


class _BuyerOrders(OrderReading):
    authentication_classes = [BuyerAuthentication]


ROUTES = [
    ("/api/v1/orders", "/api/v1/orders", "GET", _BuyerOrders.as_view({"get": "list"})),
    (
        "/api/v1/orders/{id}",
        "/api/v1/orders/{id}",
        "GET",
        _BuyerOrders.as_view({"get": "retrieve"}),
    ),
    *(
        (
            PREFIX + name,
            PREFIX + name,
            "POST",
            (ProviderNotification if provider.name else PaymentCallback).as_view(),
        )
        for name, provider in PROVIDERS.items()
    ),
    _route("GET", "", "sales_retrieve", "At most 1 s old.", responses=PublicSaleSerializer),
    _route(
        *("POST", "/purchases", "purchases_create"),
        "Try to buy. After a 503 or no answer, retry with the same key.",
        *(KEY, TICKET),
        request=PURCHASE,
        responses={202: RESULT},
    ),
    _route(
        *("GET", "/purchases/{order_id}", "purchases_retrieve"),
        "The present state of an accepted purchase.",
        ORDER,
        responses=RESULT,
    ),
    _route(
        *("POST", "/challenges", "challenges_create"),
        "A captcha, as a data: URL.",
        responses={201: CHALLENGE},
    ),
    _route(
        *("POST", "/tickets", "tickets_create"),
        "A purchase URL. A captcha sale needs a challenge's answer.",
        request=SOLUTION,
        responses={201: URL},
    ),
    _route("PUT", "/queue", "queue_join", "Join the waiting room, once.", responses=PLACE),
    _route("GET", "/queue", "queue_retrieve", "The buyer's place.", responses=PLACE),
    _route("DELETE", "/queue", "queue_leave", "Give up the place.", responses={204: None}),
]
