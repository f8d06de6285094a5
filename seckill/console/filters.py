"""Filters the admin's lists. Django's own filter would list every sale, or every campaign."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from inventory.common.ids import parse_id
from inventory.models import Campaign, Sale
from inventory.states import in_state, shown_state
from orders.models import OVERDUE, OWED, Order
from seckill.pages.words import STATE_NAMES

RECENT_SALES = 20


class SaleFilter(admin.SimpleListFilter):
    """Offers the newest published sales, whose names are no secret, and takes any sale's ID."""

    title = _("sale")
    parameter_name = "sale"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        published = Sale.objects.real().published().select_related("goods")
        return [(str(sale.pk), str(sale)) for sale in published.order_by("-pk")[:RECENT_SALES]]

    def has_output(self) -> bool:
        return True  # Django would otherwise ignore the ID while there is no sale to offer.

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        try:
            return self.of_sale(queryset, int(sale_id)) if (sale_id := self.value()) else queryset
        except ValueError as error:
            raise IncorrectLookupParameters from error

    def of_sale(self, queryset: Any, sale_id: int) -> Any:
        return queryset.filter(sale=sale_id)


class SaleOfOrderFilter(SaleFilter):
    """Filters rows that know their order, but not its sale."""

    def of_sale(self, queryset: Any, sale_id: int) -> Any:
        return queryset.filter(order_id__in=Order.objects.filter(sale=sale_id).values("pk"))


class CampaignFilter(admin.SimpleListFilter):
    """Offers the newest campaigns, and takes any campaign's ID."""

    title = _("campaign")
    parameter_name = "campaign"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [
            (str(each.pk), each.name) for each in Campaign.objects.order_by("-pk")[:RECENT_SALES]
        ]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        if not (text := self.value()):
            return queryset
        if (campaign_id := parse_id(text)) is None:
            raise IncorrectLookupParameters
        return queryset.filter(campaign=campaign_id)


class OverdueFilter(admin.SimpleListFilter):
    title = _("pay by")
    parameter_name = "overdue"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("true", _("Overdue, and still held"))]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset.filter(OVERDUE) if self.value() else queryset


class SaleStateFilter(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(STATE_NAMES.items())

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        """Finds each sale whose column "state" has this word."""
        state = self.value()
        if state is None:
            return queryset
        if state not in STATE_NAMES:
            raise IncorrectLookupParameters
        if state == "paused":
            return queryset.filter(paused=True).exclude(pk__in=in_state(queryset, "ended"))
        if state in ("scheduled", "ended", "draft"):
            return in_state(queryset, state)
        running = ((its, sale) for its in ("open", "sold_out") for sale in in_state(queryset, its))
        found = [sale.pk for its, sale in running if shown_state(sale, its) == state]
        return queryset.filter(pk__any=found)


class OwedFilter(admin.SimpleListFilter):
    """Finds all that the shop owes, which includes the failed refunds of orders that stay paid."""

    title = _("refund due")
    parameter_name = "owed"

    def lookups(self, request: Any, model_admin: Any) -> Any:
        return [("true", _("Refund due"))]

    def queryset(self, request: Any, queryset: Any) -> Any:
        return queryset.filter(OWED) if self.value() else queryset
