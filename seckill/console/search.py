"""Finds rows by whatever support staff type or paste, so that one search box is enough."""

import re
import unicodedata
from typing import Any

from django.contrib import admin, messages
from django.db.models import Case, Q, When
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from inventory.common.ids import parse_id
from inventory.models import MAX_BUYER_LENGTH
from orders.models import Order
from seckill.console import matching
from seckill.console.matching import MAX_ORDERS

_LAST_DIGITS = re.compile(r"\d{4,18}")
_LONG_NUMBER = re.compile(r"(?<!\d)\d{15,19}(?!\d)")
_SALE_NUMBER = re.compile(r"^#?\s*(\d{1,9})$|^#(\d{1,9}) |/sales?/(\d{1,9})(?!\d)")


class OrderSearch(admin.ModelAdmin):
    """Searches orders, or the rows that belong to an order."""

    order_field = "order_id"
    search_fields = ("pk",)  # Django shows the search box only if a field is named.
    search_help_text = _(
        "An order ID, its last digits or a link that holds it, or the start of a buyer, a "
        "reference or a payment ID."
    )

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        """Lists the rows that match the whole term first, and then those that match in part."""
        term = search_term.replace("\0", "").strip()
        if not term:
            return queryset, False
        whole, in_part = _orders_matching(term)
        is_whole = self._of_orders(whole) | self.also_matching(term)
        is_found = in_part or Order.objects.filter(pk__in=whole).exists()
        if not (is_found or queryset.filter(is_whole).exists()):
            in_part = set(matching.buyer_containing(term[: MAX_BUYER_LENGTH + 1]))
        if len(whole | in_part) > MAX_ORDERS and request.method == "GET":
            text = _("More than %d orders match, and not all of them are shown. Type more.")
            messages.warning(request, text % MAX_ORDERS)
        found = queryset.filter(self._of_orders(whole | in_part) | self.also_matching(term))
        if whole and in_part - whole:
            found = found.order_by(Case(When(is_whole, then=0), default=1), *found.query.order_by)
        return found, False

    def also_matching(self, term: str) -> Q:
        return Q()

    def _of_orders(self, order_ids: set[int]) -> Q:
        return Q((f"{self.order_field}__in", order_ids))


def _orders_matching(term: str) -> tuple[set[int], set[int]]:
    """Returns the orders that match the whole term, and those that match it in part."""
    newest = Order.objects.filter(buyer=term).order_by("-pk").values_list("pk", flat=True)
    whole = {*_typed_ids(term), *newest[:MAX_ORDERS]}
    in_part: set[int] = set()
    for order_id, is_whole in matching.starting_with(term):
        (whole if is_whole else in_part).add(order_id)
    digits = _as_number(term)
    if _LAST_DIGITS.fullmatch(digits) and not Order.objects.filter(pk=int(digits)).exists():
        in_part.update(matching.ending_in(digits))
    return whole, in_part


def typed_sale_id(term: str) -> int | None:
    """Reads a sale's ID from "7", "#7 Trail shoe", or the address of the sale's page."""
    found = _SALE_NUMBER.search(unicodedata.normalize("NFKC", term).strip())
    return int("".join(found.groups(""))) if found else None


def _typed_ids(term: str) -> list[int]:
    texts = [_as_number(term), *_LONG_NUMBER.findall(unicodedata.normalize("NFKC", term))]
    return [order_id for text in texts if (order_id := parse_id(text)) is not None]


def _as_number(term: str) -> str:
    """Drops the marks that people put before a number, and the spaces within it."""
    return "".join(unicodedata.normalize("NFKC", term).lstrip("#'*.").split())
