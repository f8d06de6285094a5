from django.contrib import admin

from inventory.models import StockMovement
from seckill.console.base import RecordAdmin
from seckill.console.filters import SaleFilter


@admin.register(StockMovement)
class MovementAdmin(RecordAdmin):
    fields = list_display = (
        *("sale", "number", "kind", "stock_delta", "units", "order_id", "reason", "created_at"),
    )
    list_filter = (SaleFilter, "kind")
    list_select_related = ("sale__goods",)
