"""Lists the entries of raffles and waiting lists, which support can export and withdraw."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db.models import Count, Max, OuterRef, Q, Subquery
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils.translation import gettext_lazy as _

from inventory.common.ids import parse_id
from inventory.common.text import is_storable
from inventory.database import pages
from inventory.models import EntryRule, Sale, Variant
from orders.models import Entry, Order, Status
from seckill.console.base import RecordAdmin, admin_page
from seckill.console.exports import download
from seckill.console.figures import UNPAID_WINS
from seckill.console.filters import RECENT_SALES, SaleFilter
from seckill.console.links import Linked
from seckill.console.refusals import REFUSALS, in_plain_words
from seckill.features.raffles.export import entries_csv
from seckill.features.raffles.reading import find_entries
from seckill.features.raffles.support import (
    Withdrawal,
    variant_of_entry,
    with_sku,
    withdraw_entries,
)

WITHDRAWN_AT_ONCE = 200  # The sale's lock is released after this many, so that buyers get it too.
_UNPAID = _("Won, and not paid")
_OUTCOMES = {
    Withdrawal.DONE: _("Withdrawn: %d"),
    Withdrawal.DONE_BEFORE: _("Skipped, because they were already withdrawn: %d"),
    Withdrawal.HAS_WON: _("Skipped, because they have won. Cancel their orders instead: %d"),
    Withdrawal.IS_OVER: _("Skipped, because they can no longer win: %d"),
    Withdrawal.IS_BEING_DRAWN: _("Skipped, because their draw is under way: %d"),
}


class StateFilter(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "state"

    def lookups(self, request: Any, model_admin: Any) -> Any:
        choices = Entry.State.choices
        after_won = Entry.State.values.index(Entry.State.WON) + 1
        return [*choices[:after_won], ("unpaid", _UNPAID), *choices[after_won:]]

    def queryset(self, request: Any, queryset: Any) -> Any:
        state = (self.value() or "").replace("\0", "")
        if state == "unpaid":
            return queryset.filter(UNPAID_WINS)
        return queryset.filter(shown_state=state) if state else queryset


class SkuFilter(admin.SimpleListFilter):
    """Offers the SKUs of the chosen sale, or else of the newest that take entries."""

    title = _("SKU")
    parameter_name = "sku"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        sales = Sale.objects.filter(Q(entry=EntryRule.RAFFLE) | Q(waiting_list=True))
        if sale_id := parse_id(request.GET.get("sale", "")):
            sales = Sale.objects.filter(pk=sale_id)
        variants = Variant.objects.filter(sale__in=sales.order_by("-pk")[:RECENT_SALES])
        skus = variants.order_by("-sale", "position").values_list("sku", flat=True)
        # Django ignores a filter that offers nothing, so the SKU that was asked for is offered too.
        return [(sku, sku) for sku in dict.fromkeys([*skus, self.value()]) if sku]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        if not (sku := (self.value() or "").strip()):
            return queryset
        return with_sku(queryset, sku) if is_storable(sku) else queryset.none()


@admin.register(Entry)
class EntryAdmin(Linked, RecordAdmin):
    actions = ("export", "withdraw")
    list_display = (
        "buyer",
        "sale_link",
        "sku",
        "quantity",
        "status_in_full",
        "order_link",
        "created_at",
    )
    fields = ("public_id", *list_display, "position", "reference")
    list_filter = (SaleFilter, StateFilter, SkuFilter)
    list_select_related = ()
    search_fields = ("buyer",)
    search_help_text = _("A buyer, or an entry's ID.")

    def get_queryset(self, request: HttpRequest) -> Any:
        entries = Entry.objects.with_shown_state().annotate(
            sku=Subquery(variant_of_entry().values("sku")),
            order_status=Subquery(Order.objects.filter(pk=OuterRef("order_id")).values("status")),
        )
        return entries.prefetch_related("sale__goods").order_by("-pk")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        term = search_term.replace("\0", "").strip()
        try:
            found = Q(buyer=term) | Q(public_id=UUID(term))
        except ValueError:
            found = Q(buyer=term) if term else Q()
        return queryset.filter(found), False

    @admin.display(description=_("SKU"))
    def sku(self, entry: Any) -> str:
        return entry.sku

    @admin.display(description=_("state"))
    def status_in_full(self, entry: Any) -> Any:
        is_unpaid = entry.order_status == Status.PENDING
        return _UNPAID if is_unpaid else Entry.State(entry.shown_state).label

    @admin.display(description=_("position"))
    def position(self, entry: Entry) -> int | None:
        return next((each.position for each in find_entries([entry.pk])), None)

    @admin.action(description=_("Export as CSV"))
    def export(self, request: HttpRequest, queryset: Any) -> StreamingHttpResponse:
        return download("entries.csv", entries_csv(queryset.prefetch_related(None)))

    def has_withdraw_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("orders.withdraw_entry")

    @admin.action(description=_("Withdraw…"), permissions=["withdraw"])
    def withdraw(self, request: HttpRequest, queryset: Any) -> HttpResponse | None:
        """A confirmation names the newest entry that it counted, and so spares any later one."""
        if (last := parse_id(request.POST.get("confirmed_through", ""))) is None:
            return _confirmation(request, queryset)
        counts: Counter[Withdrawal] = Counter()
        try:
            for sale_id, keys in _batches(queryset.prefetch_related(None).filter(pk__lte=last)):
                counts += withdraw_entries(request.user, sale_id=sale_id, keys=keys)
        except REFUSALS as refusal:
            messages.error(request, in_plain_words(refusal))
        for outcome, text in _OUTCOMES.items():
            if counts[outcome]:
                level = messages.SUCCESS if outcome is Withdrawal.DONE else messages.WARNING
                messages.add_message(request, level, text % counts[outcome])
        return None


def _confirmation(request: HttpRequest, entries: Any) -> HttpResponse:
    names = ("action", "select_across", ACTION_CHECKBOX_NAME)
    selection = [(name, value) for name in names for value in request.POST.getlist(name)]
    counted = entries.aggregate(number=Count("pk"), last=Max("pk", default=0))
    context = {"title": _("Withdraw"), "selection": selection, **counted}
    return admin_page(request, "withdrawal.html", context)


def _batches(entries: Any) -> Iterator[tuple[int, list[int]]]:
    """Yields the keys of a few entries at a time, with the sale that they share."""
    for page in pages(entries.values_list("pk", "sale"), "pk"):
        by_sale = defaultdict(list)
        for pk, sale_id in page:
            by_sale[sale_id].append(pk)
        for sale_id, keys in by_sale.items():
            for start in range(0, len(keys), WITHDRAWN_AT_ONCE):
                yield sale_id, keys[start : start + WITHDRAWN_AT_ONCE]
