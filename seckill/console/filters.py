from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Q
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from inventory.common.ids import parse_id
from inventory.models import Sale
from inventory.states import in_state
from seckill.pages.words import STATE_NAMES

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


class StateFilter(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(STATE_NAMES.items())

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        if self.value() not in (None, *STATE_NAMES):
            raise IncorrectLookupParameters
        return in_state(queryset, str(self.value())) if self.value() else queryset


class ExactSearch:
    """Finds rows by order ID or by a text field, always through an index."""

    order_field: str
    text_fields: tuple[str, ...]

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        term = search_term.replace("\0", "").strip()
        if not term:
            return queryset, False
        found = Q(*[(name, term) for name in self.text_fields], _connector=Q.OR)
        order_id = parse_id("".join(term.lstrip("#'").split()))
        if order_id is not None:
            found |= Q(**{self.order_field: order_id})
        return queryset.filter(found), False
