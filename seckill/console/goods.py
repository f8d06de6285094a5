from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from inventory.goods import FIELDS, delete_goods, save_goods
from inventory.models import Goods
from seckill.console.base import ServiceAdmin


@admin.register(Goods)
class GoodsAdmin(ServiceAdmin):
    fields = FIELDS
    list_display = ("name", "id")
    ordering = ["-pk"]
    search_fields = ("name",)

    def save_model(self, request: HttpRequest, obj: Goods, form: Any, change: bool) -> None:
        save_goods(goods=obj, values=form.cleaned_data)

    def delete_model(self, request: HttpRequest, obj: Goods) -> None:
        delete_goods(goods=obj)
