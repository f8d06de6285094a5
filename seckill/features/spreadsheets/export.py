"""Writes orders and sales as CSV files that a spreadsheet opens without changing them.

Each export yields one page of rows at a time, so a long one needs little memory. The sales
have the form of the import's template, and importing them again changes nothing.
"""

import csv
import io
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from inventory.common.money import format_amount, trimmed
from inventory.database import pages
from inventory.models import Sale, Sales
from inventory.presale import write_requirement
from orders.documents import refunded_units
from orders.models import Order
from orders.report import NET_REVENUE
from seckill.features.spreadsheets.cells import text_cell
from seckill.features.spreadsheets.columns import TEMPLATE

_BYTE_ORDER_MARK = "\ufeff"  # Excel reads a file as UTF-8 only if it starts with this mark.
_ORDER_COLUMNS = (
    "id",
    "sale",
    "buyer",
    "quantity",
    "amount",
    "currency",
    "status",
    "refund_due",
    "created_at",
    "pay_by",
    "sku",
    "reference",
    "paid_at",
    "updated_at",
    "refunded_quantity",
    "dispute",
    "net_revenue",
    "source",
)
_TIMES = ("created_at", "pay_by", "paid_at", "updated_at")


def orders_csv(orders: QuerySet[Order]) -> Iterator[str]:
    header = [
        f"{name} ({settings.TIME_ZONE})" if name in _TIMES else name for name in _ORDER_COLUMNS
    ]
    yield _BYTE_ORDER_MARK + _lines([header])
    rows = orders.annotate(net_revenue=NET_REVENUE).values_list(*_ORDER_COLUMNS)
    for batch in pages(rows, "-id"):
        yield _lines(map(_order_row, batch))


def _order_row(values: tuple[Any, ...]) -> Iterable[object]:
    cells, zone = dict(zip(_ORDER_COLUMNS, values, strict=True)), timezone.get_default_timezone()
    cells["refunded_quantity"] = refunded_units(SimpleNamespace(**cells))
    for name in ("amount", "net_revenue"):
        cells[name] = format_amount(cells[name], cells["currency"])
    for name in ("id", "buyer", "sku", "reference"):
        cells[name] = text_cell(str(cells[name]))
    for name in _TIMES:
        cells[name] = cells[name] and f"{cells[name].astimezone(zone):%Y-%m-%d %H:%M:%S}"
    return cells.values()


def sales_csv(sales: Sales) -> Iterator[str]:
    """Write one row for each variant. With no sales, the result is the import's template."""
    yield _BYTE_ORDER_MARK + _lines([TEMPLATE])
    for batch in pages(sales.prefetch_related(None).values_list("pk"), "pk"):
        page = Sale.objects.filter(pk__in=[pk for (pk,) in batch]).for_display().order_by("pk")
        yield _lines(row for sale in page for row in _rows_of(sale))


def _rows_of(sale: Sale) -> Iterator[list[object]]:
    cells = {name: getattr(sale, name, None) for name in TEMPLATE} | {
        "name": sale.goods.name,
        "description": sale.goods.description,
        "picture_url": sale.goods.picture_url,
        "required_claim": write_requirement(sale.required_claim),
        "starts_at": timezone.localtime(sale.starts_at),
        "ends_at": timezone.localtime(sale.ends_at),
        "draw_at": sale.draw_at and timezone.localtime(sale.draw_at),
        "waiting_list": "yes" if sale.waiting_list else "no",
        "list_price": sale.list_price and trimmed(sale.list_price),
        "seckill_id": sale.pk,
    }
    for variant in sale.variants.all():
        cells |= {"sku": variant.sku, "variant": variant.name}
        cells |= {"price": trimmed(variant.price), "stock": variant.stock}
        yield [text_cell(cell) if isinstance(cell, str) else cell for cell in cells.values()]


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
