from typing import Any

from django.contrib import admin
from django.db import models
from django.http import HttpRequest
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from inventory import sales, validation
from inventory.goods import FIELDS, delete_goods, save_goods
from inventory.live.public_sale import PublicSale
from inventory.models import Goods, Sale
from seckill.console import views
from seckill.console.base import ServiceAdmin
from seckill.console.forms import LocalTimeField, SaleForm
from seckill.pages.words import STATE_NAMES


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


@admin.register(Sale)
class SaleAdmin(ServiceAdmin):
    form = SaleForm
    fields = validation.SETTINGS
    formfield_overrides = {models.DateTimeField: {"form_class": LocalTimeField}}
    list_display = ("__str__", "console", "state", "stock", "sold", "price", "starts_at", "ends_at")
    list_select_related = ("goods",)
    ordering = ["-pk"]
    search_fields = ("title", "goods__name")

    @admin.display(description=_("Console"))
    def console(self, sale: Sale) -> str:
        url = reverse("admin:sale_console", args=[sale.pk])
        return format_html('<a href="{}">{}</a>', url, _("Watch live"))

    @admin.display(description=_("state"))
    def state(self, sale: Sale) -> Any:
        return STATE_NAMES[PublicSale.of(sale).state(sale.unsold, timezone.now())]

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """`?seed__startswith=` would spell out a draw's seed, one digit at a time."""
        return not lookup.startswith("seed") and super().lookup_allowed(lookup, value, request)

    def get_readonly_fields(self, request: HttpRequest, obj: Sale | None = None) -> tuple[str, ...]:
        return ("stock",) if obj else ()

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {}  # Django would hand a date from the query string to a widget that needs two.

    def get_urls(self) -> list[Any]:
        protect = self.admin_site.admin_view
        return [
            path("<int:sale_id>/console/", protect(views.console), name="sale_console"),
            path("<int:sale_id>/console/live", protect(views.live), name="sale_live"),
            path("<int:sale_id>/console/<slug:action>", protect(views.act), name="sale_act"),
            *super().get_urls(),
        ]

    def save_model(self, request: HttpRequest, obj: Sale, form: Any, change: bool) -> None:
        if change:
            sales.update_sale(sale_id=obj.pk, values=form.changes())
        else:
            obj.pk = sales.create_sale(values=form.changes()).pk

    def response_post_save_add(self, request: HttpRequest, obj: Sale) -> Any:
        return redirect("admin:sale_console", obj.pk)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list every order, and ask for a permission to delete the ledger."""
        protected = [_("Orders") for sale in objs if sale.orders.exists()]
        return [str(sale) for sale in objs], {}, set(), protected

    def delete_model(self, request: HttpRequest, obj: Sale) -> None:
        sales.delete_sale(sale_id=obj.pk)
