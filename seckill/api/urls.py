"""Routes the API's requests that Django serves.

The gate answers the crowd's routes before these.
"""

from django.conf import settings
from django.urls import include, path
from rest_framework.routers import SimpleRouter

from seckill.api import (
    docs,
    entries,
    operator,
    operator_orders,
    orders,
    public,
    rehearsals,
    sandbox,
    sessions,
)

router = SimpleRouter(trailing_slash=False)
router.register("orders", orders.BuyerOrders, "orders")
router.register("operator/goods", operator.OperatorGoods, "operator-goods")
router.register("operator/sales", operator.OperatorSales, "operator-sales")
router.register("operator/blocks", operator.OperatorBlocks, "operator-blocks")
router.register("operator/orders", operator_orders.OperatorOrders, "operator-orders")
router.register("operator/entries", entries.OperatorEntries, "operator-entries")
router.register("operator/payments", operator_orders.OperatorPayments, "operator-payments")
router.register("operator/buyers", operator_orders.OperatorBuyers, "operator-buyers")
router.register("operator/events", operator_orders.OperatorEvents, "operator-events")
router.register("operator/rehearsals", rehearsals.OperatorRehearsals, "operator-rehearsals")

urlpatterns = [
    path("schema", docs.Schema.as_view(), name="schema"),
    path("docs", docs.Docs.as_view(url_name="schema")),
    path("v1/sales", public.SaleList.as_view()),
    path("v1/sales/<int:id>/draw", entries.SaleDraw.as_view()),
    path("v1/sessions", sessions.Sessions.as_view()),
    path("v1/", include(router.urls)),
]
if settings.SECKILL_DEMO:
    urlpatterns.append(
        path("v1/sandbox/orders/<int:order_id>/pay", sandbox.SandboxPayment.as_view())
    )
