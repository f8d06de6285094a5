"""Groups a sheet's rows, one for each variant, into the sales that they describe."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from seckill.spreadsheets.cells import read_cell
from seckill.spreadsheets.faults import Fault, Refused
from seckill.spreadsheets.sheet import Row, Sheet

VARIANT_COLUMNS = {"sku": "sku", "variant": "name", "price": "price", "stock": "stock"}


@dataclass
class Listing:
    """One sale as the file has it. Blank cells are left out."""

    values: dict[str, Any] = field(default_factory=dict)
    row_of: dict[str, int] = field(default_factory=dict)  # For each of the values.
    variants: list[dict[str, Any]] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)  # For each of the variants.
    is_faulty: bool = False


def identity(external_id: str, name: str, starts_at: object) -> object:
    return external_id or (name, starts_at)


def read_listings(sheet: Sheet, defaults: Mapping[str, Any]) -> tuple[list[Listing], list[Fault]]:
    """A sale's own cells may be on any of its rows. A row that names no sale continues the last."""
    if missing := [name for name in ("name", "price", "stock") if name not in sheet.headers]:
        raise Refused(_("The file lacks these columns: %s.") % ", ".join(missing))
    listings: dict[object, Listing] = {}
    listing, faults = None, []
    for row in sheet.rows:
        values, unreadable = _read_row(sheet, row)
        if listing is None or not _continues(listing, values):
            starts_at = values.get("starts_at", defaults.get("starts_at"))
            key = identity(values.get("external_id", ""), values.get("name", ""), starts_at)
            listing = listings.setdefault(key, Listing())
        found = unreadable + _add_row(listing, row.number, values, sheet)
        listing.is_faulty |= bool(found)
        faults += found
    return list(listings.values()), faults


def _read_row(sheet: Sheet, row: Row) -> tuple[dict[str, Any], list[Fault]]:
    values, faults = {}, []
    for column, cell in row.cells.items():
        try:
            values[column] = read_cell(column, cell, decimal_commas=sheet.decimal_commas)
        except ValidationError as error:
            message = f"{str(cell)[:40]!r}. {' '.join(error.messages)}"
            faults.append(Fault(row.number, sheet.headers.get(column, column), message))
    return values, faults


def _continues(last: Listing, values: dict[str, Any]) -> bool:
    if "external_id" in values:
        return False
    return all(
        values[name] == last.values.get(name) for name in values.keys() & {"name", "starts_at"}
    )


def _add_row(listing: Listing, number: int, values: dict[str, Any], sheet: Sheet) -> list[Fault]:
    blank = {"sku": "", "name": "", "price": None, "stock": None}
    listing.variants.append(
        blank | {VARIANT_COLUMNS[name]: values[name] for name in values.keys() & VARIANT_COLUMNS}
    )
    listing.rows.append(number)
    faults = []
    for name in values.keys() - VARIANT_COLUMNS:
        first_row = listing.row_of.setdefault(name, number)
        if listing.values.setdefault(name, values[name]) != values[name]:
            message = _("Row %d of the same sale has another value. Make them agree.") % first_row
            faults.append(Fault(number, sheet.headers.get(name, name), message))
    return faults
