"""Links the admin's pages to each other, and offers nobody a page that they may not open."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

_NEEDS = {"sale_link": "inventory.view_sale", "order_link": "orders.view_order"}


def anchor(url: str, text: object) -> str:
    return format_html('<a href="{}">{}</a>', url, text)


def related_lists(user: Any, query: str, *models: Any) -> list[tuple[str, str]]:
    """Returns the URL, with this query, and the name of each list that the user may view."""
    return [
        (
            reverse(f"admin:{meta.app_label}_{meta.model_name}_changelist") + query,
            meta.verbose_name_plural,
        )
        for meta in (model._meta for model in models if admin.site.is_registered(model))
        if user.has_perm(f"{meta.app_label}.view_{meta.model_name}")
    ]


class Linked(admin.ModelAdmin):
    """Has the columns `sale_link` and `order_link`, which are plain text without the permission."""

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return _as_allowed(request, super().get_list_display(request))

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return _as_allowed(request, super().get_fields(request, obj))

    @admin.display(description=_("sale"))
    def sale_text(self, row: Any) -> str:
        return f"#{row.sale_id}" if row.sale.draft else str(row.sale)

    @admin.display(description=_("sale"))
    def sale_link(self, row: Any) -> str:
        return anchor(reverse("admin:sale_console", args=[row.sale_id]), row.sale)

    @admin.display(description=_("order"))
    def order_text(self, row: Any) -> str:
        return str(row.order_id or "–")

    @admin.display(description=_("order"))
    def order_link(self, row: Any) -> str:
        if not row.order_id:
            return self.order_text(row)
        return anchor(reverse("admin:orders_order_change", args=[row.order_id]), row.order_id)


def _as_allowed(request: HttpRequest, names: Any) -> list[Any]:
    forbidden = {name for name, needed in _NEEDS.items() if not request.user.has_perm(needed)}
    return [name.replace("_link", "_text") if name in forbidden else name for name in names]
