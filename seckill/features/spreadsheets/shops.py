"""Fits a shop's products to Seckill's sales, in the ways that all shops' exports need.

A shop allows what a sale does not: stock below zero, variants without SKUs of their own, long texts
in HTML, and a list price for each variant. Refusing the whole catalogue for one of those would help
nobody, so each is altered in the safe direction, with a warning. A product that still does not fit
is skipped, with a warning too.
"""

import contextlib
import html
import re
from collections import Counter

from django.core.exceptions import SuspiciousOperation, ValidationError
from django.utils.html import strip_tags
from django.utils.text import Truncator, slugify
from django.utils.translation import gettext as _

from inventory.models import MAX_DESCRIPTION_LENGTH, Goods, sku_key
from seckill.features.spreadsheets.columns import OF_A_VARIANT, OPTIONS, TEMPLATE
from seckill.features.spreadsheets.sheet import Row, Sheet

_LONGEST = {"name": 200, "variant": 200, "description": MAX_DESCRIPTION_LENGTH}
_FROM_THE_SHOP = (*OF_A_VARIANT, "external_id", "name", "description", "list_price")


def fit_product(sheet: Sheet, rows: list[Row]) -> list[Row]:
    """Turn one product's rows into the template's."""
    variants = [row for row in rows if row.is_variant]
    skus = Counter(_sku_of(row) for row in variants)
    for row in variants:
        _name_variant(sheet, row, needs_sku=len(variants) > 1, is_shared=skus[_sku_of(row)] > 1)
        _fit_stock(sheet, row)
    for row in variants[1:]:
        list_price = row.cells.pop("list_price", None)
        if list_price not in (None, variants[0].cells.get("list_price")):
            message = _("A sale has one list price, its first variant's, so this one is dropped.")
            sheet.warn(row.number, "list_price", message)
    for row in rows:
        _fit_description(row)
        _fit_picture(sheet, row)
        for column, length in _LONGEST.items():
            if len(text := str(row.cells.get(column, ""))) > length:
                row.cells[column] = Truncator(text).chars(length)
                sheet.warn(row.number, column, _("This is cut to %d characters.") % length)
        for name in row.cells.keys() - TEMPLATE:
            del row.cells[name]
    return rows


def withhold(sheet: Sheet, row: Row, column: str) -> None:
    """Keep the row's sale a draft, because this column says that the shop does not offer it."""
    sheet.withheld_rows.add(row.number)
    message = _("The shop does not offer this product, so the import does not publish it.")
    sheet.warn(row.number, column, message)


def drop_pictures(sheet: Sheet, row: Row) -> None:
    sheet.warn(row.number, "picture_url", _("A sale has one picture, so only the first is kept."))


def skip_faulty_products(sheet: Sheet) -> None:
    """Such a product has no step in the plan. A fault in a column that the operator added stays."""
    own = {sheet.headers.get(column, column) for column in _FROM_THE_SHOP}
    for fault in [each for each in sheet.faults if each.row and each.column in own]:
        sheet.faults.remove(fault)
        message = _("The product is skipped. %s") % fault.message
        sheet.warnings.append(fault._replace(message=message))


def _sku_of(row: Row) -> str:
    return sku_key(str(row.cells.get("sku", "")))


def _name_variant(sheet: Sheet, row: Row, *, needs_sku: bool, is_shared: bool) -> None:
    cells = row.cells
    name = " / ".join(str(cells[option]) for option in OPTIONS if option in cells)
    if name and name != "Default Title":
        cells["variant"] = name
    options = slugify(name.replace(".", "-"), allow_unicode=True)
    if is_shared and "sku" in cells:
        cells["sku"] = f"{cells['sku']}-{options}"
        message = _("Several variants share this SKU, so each one's options are added to it.")
        sheet.warn(row.number, "sku", message)
    elif needs_sku and "sku" not in cells:
        cells["sku"] = slugify(f"{cells.get('external_id', '')} {options}", allow_unicode=True)
        message = _("Each of several variants needs a SKU, so one is made from its options.")
        sheet.warn(row.number, "sku", message)


def _fit_stock(sheet: Sheet, row: Row) -> None:
    if "stock" not in row.cells:
        sheet.warn(row.number, "stock", _("The quantity is blank, so the stock is 0."))
        row.cells["stock"] = 0
    elif re.fullmatch(r"'?-\d[\d.,]*", str(row.cells["stock"]).strip()):
        sheet.warn(row.number, "stock", _("The quantity is negative, so the stock is 0."))
        row.cells["stock"] = 0


def _fit_picture(sheet: Sheet, row: Row) -> None:
    try:
        Goods._meta.get_field("picture_url").run_validators(row.cells.get("picture_url", ""))
    except ValidationError:
        del row.cells["picture_url"]
        sheet.warn(row.number, "picture_url", _("This address cannot be used, so it is dropped."))


def _fit_description(row: Row) -> None:
    if "description" not in row.cells:
        return
    text = re.sub(r"(?=<(br|/p|/li|/div|/h\d)\b)", " ", str(row.cells["description"]))
    with contextlib.suppress(SuspiciousOperation):  # Markup that nests too deeply stays as text.
        text = html.unescape(strip_tags(text))
    row.cells["description"] = " ".join(text.split())
