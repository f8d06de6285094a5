from typing import Any

from django.contrib import admin
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.translation import gettext_lazy as _

from orders.models import Order
from seckill.console.base import RecordAdmin
from seckill.console.export import orders_csv
from seckill.console.filters import ExactSearch, SaleFilter


@admin.register(Order)
class OrderAdmin(ExactSearch, RecordAdmin):
    actions = ("export",)
    list_display = ("id", "status", "amount", "buyer", "sale", "refund_due", "created_at")
    list_filter = (SaleFilter, "status")
    list_select_related = ()
    order_field, text_field = "pk", "buyer"
    search_fields = ("buyer",)
    search_help_text = _("An order ID, or a buyer's exact name.")

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("sale__goods")

    @admin.action(description=_("Export as CSV"), permissions=["view"])
    def export(self, request: HttpRequest, queryset: Any) -> StreamingHttpResponse:
        return StreamingHttpResponse(
            orders_csv(queryset.prefetch_related(None)),
            content_type="text/csv; charset=utf-8",
            headers={"Content-Disposition": 'attachment; filename="orders.csv"'},
        )
