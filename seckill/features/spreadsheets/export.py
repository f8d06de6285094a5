"""Writes orders and sales as CSV files.

The sales have the form of the import's template, and importing them again changes nothing.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from django.db.models import OuterRef, QuerySet
from django.utils import timezone

from inventory.common.money import format_amount, trimmed
from inventory.database import pages
from inventory.models import Sale, Sales
from inventory.presale import write_requirement
from orders.documents import refunded_units
from orders.models import Order, Payment
from orders.models.orders import ADDRESS_PARTS
from orders.models.payments import PAID_ITS_ORDER
from seckill.console.exports import records_csv, table_csv, text_cell
from seckill.features.spreadsheets.columns import TEMPLATE
from seckill.features.spreadsheets.slots import write_slots
from seckill.operating.report import NET_REVENUE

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
    "name",
    "variant_name",
    "payment_id",
)
_ADDRESS_COLUMNS = tuple(f"address_{part}" for part in ADDRESS_PARTS)


def orders_csv(orders: QuerySet[Order]) -> Iterator[str]:
    paid_by = Payment.objects.filter(PAID_ITS_ORDER, order_id=OuterRef("pk")).order_by("-pk")
    orders = orders.annotate(net_revenue=NET_REVENUE, payment_id=paid_by.values("payment_id")[:1])
    rows = orders.values_list(*_ORDER_COLUMNS, "address")
    names = ("buyer", "sku", "reference", "name", "variant_name")
    return records_csv(
        (map(_order_record, batch) for batch in pages(rows, "-id")),
        columns=_ORDER_COLUMNS + _ADDRESS_COLUMNS,
        texts=("id", "payment_id", *names, *_ADDRESS_COLUMNS),
        times=("created_at", "pay_by", "paid_at", "updated_at"),
    )


def _order_record(values: tuple[Any, ...]) -> dict[str, Any]:
    *own, address = values
    cells = dict(zip(_ORDER_COLUMNS, own, strict=True))
    cells |= {f"address_{part}": address and address.get(part) for part in ADDRESS_PARTS}
    cells["refunded_quantity"] = refunded_units(SimpleNamespace(**cells))
    for name in ("amount", "net_revenue"):
        cells[name] = format_amount(cells[name], cells["currency"])
    return cells


def sales_csv(sales: Sales) -> Iterator[str]:
    """Write one row for each variant. With no sales, the result is the import's template."""
    keys = pages(sales.prefetch_related(None).values_list("pk"), "pk")
    return table_csv(TEMPLATE, map(_page_of_sales, keys))


def _page_of_sales(keys: list[tuple[int]]) -> Iterator[list[object]]:
    sales = Sale.objects.filter(pk__in=[pk for (pk,) in keys]).for_display()
    for sale in sales.select_related("campaign").order_by("pk"):
        yield from _rows_of(sale)


def _rows_of(sale: Sale) -> Iterator[list[object]]:
    cells = {name: getattr(sale, name, None) for name in TEMPLATE} | {
        "name": sale.goods.name,
        "description": sale.goods.description,
        "picture_url": sale.goods.picture_url,
        "required_claim": write_requirement(sale.required_claim),
        "starts_at": None if sale.slots else timezone.localtime(sale.starts_at),
        "ends_at": None if sale.slots else timezone.localtime(sale.ends_at),
        "slots": write_slots(sale.slots),
        "campaign": sale.campaign and sale.campaign.name,
        "draw_at": sale.draw_at and timezone.localtime(sale.draw_at),
        "waiting_list": "yes" if sale.waiting_list else "no",
        "needs_address": "yes" if sale.needs_address else "no",
        "list_price": sale.list_price and trimmed(sale.list_price),
        "seckill_id": sale.pk,
    }
    for variant in sale.variants.all():
        cells |= {"sku": variant.sku, "variant": variant.name}
        cells |= {"price": trimmed(variant.price), "stock": variant.stock}
        yield [text_cell(cell) if isinstance(cell, str) else cell for cell in cells.values()]
