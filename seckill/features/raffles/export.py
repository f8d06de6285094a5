"""Writes entries as CSV, with what support needs to remind a winner to pay."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from inventory.database import pages
from orders.models import Entry, Order
from seckill.console.exports import records_csv
from seckill.features.raffles.reading import entry_document, find_entries

_COLUMNS = (
    "id",
    "sale",
    "buyer",
    "sku",
    "quantity",
    "state",
    "position",
    "reference",
    "created_at",
    "order_id",
    "order_status",
    "pay_by",
)


def entries_csv(entries: QuerySet[Entry]) -> Iterator[str]:
    return records_csv(
        map(_records, pages(entries.values_list("pk"), "-pk")),
        columns=_COLUMNS,
        texts=("id", "buyer", "sku", "reference", "order_id"),
        times=("created_at", "pay_by"),
    )


def _records(keys: list[tuple[int]]) -> Iterator[dict[str, Any]]:
    entries = find_entries([pk for (pk,) in keys])
    won = Order.objects.filter(pk__in=[entry.order_id for entry in entries if entry.order_id])
    orders = {pk: facts for pk, *facts in won.values_list("pk", "status", "pay_by")}
    for entry in entries:
        status, pay_by = orders.get(entry.order_id or 0, (None, None))
        yield entry_document(entry) | {"order_status": status, "pay_by": pay_by}
