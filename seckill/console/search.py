"""Finds rows by whatever support staff type or paste, so that one search box is enough."""

import re
import unicodedata
from typing import Any

from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from inventory.common.ids import parse_id
from orders.models import Order, Payment

MAX_ORDERS = 1000  # A search follows at most this many orders of one buyer or reference.
_LONG_NUMBER = re.compile(r"(?<!\d)\d{15,19}(?!\d)")
_SALE_NUMBER = re.compile(r"^#?\s*(\d{1,9})$|^#(\d{1,9}) |/sales?/(\d{1,9})(?!\d)")


class OrderSearch(admin.ModelAdmin):
    """Searches orders, or the rows that belong to an order."""

    order_field = "order_id"
    search_fields = ("pk",)  # Django shows the search box only if a field is named.
    search_help_text = _(
        "An order ID or a link that holds one, a buyer, a reference or a payment ID."
    )

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        term = search_term.replace("\0", "").strip()
        if not term:
            return queryset, False
        found = queryset.filter(self._matching(term, "exact"))
        if not found.exists():  # No index serves a search that ignores case, so it comes last.
            found = queryset.filter(self._matching(term, "iexact"))
        return found, False

    def also_matching(self, term: str) -> Q:
        return Q()

    def _matching(self, term: str, lookup: str) -> Q:
        named = Q((f"buyer__{lookup}", term)) | Q((f"reference__{lookup}", term))
        payments = Payment.objects.filter(Q((f"payment_id__{lookup}", term)))
        ids = [
            *_typed_ids(term),
            *Order.objects.filter(named).order_by("-pk").values_list("pk", flat=True)[:MAX_ORDERS],
            # Each kind of payment has an index of its own.
            *payments.filter(state=Payment.State.FAILED).values_list("order_id", flat=True),
            *payments.exclude(state=Payment.State.FAILED).values_list("order_id", flat=True),
        ]
        return Q((f"{self.order_field}__in", ids)) | self.also_matching(term)


def typed_sale_id(term: str) -> int | None:
    """Reads a sale's ID from "7", "#7 Trail shoe", or the address of the sale's page."""
    found = _SALE_NUMBER.search(unicodedata.normalize("NFKC", term).strip())
    return int("".join(found.groups(""))) if found else None


def _typed_ids(term: str) -> list[int]:
    plain = unicodedata.normalize("NFKC", term)
    texts = ["".join(plain.lstrip("#'").split()), *_LONG_NUMBER.findall(plain)]
    return [order_id for text in texts if (order_id := parse_id(text)) is not None]
