from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Q
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from inventory.common.ids import parse_id
from inventory.models import Sale

RECENT_SALES = 20


class SaleFilter(admin.SimpleListFilter):
    """Offers the newest sales, and takes any sale's ID."""

    title = _("sale")
    parameter_name = "sale"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        recent = Sale.objects.select_related("goods").order_by("-pk")[:RECENT_SALES]
        return [(str(sale.pk), str(sale)) for sale in recent]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        try:
            return queryset.filter(sale=self.value()) if self.value() else queryset
        except ValueError as error:
            raise IncorrectLookupParameters from error


class ExactSearch:
    """Finds rows by order ID or by one text field, always through an index."""

    order_field: str
    text_field: str

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        term = search_term.replace("\0", "").strip()
        if not term:
            return queryset, False
        found = Q(**{self.text_field: term})
        order_id = parse_id("".join(term.lstrip("#'").split()))
        if order_id is not None:
            found |= Q(**{self.order_field: order_id})
        return queryset.filter(found), False
