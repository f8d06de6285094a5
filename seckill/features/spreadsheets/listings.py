"""Groups a sheet's rows, one for each variant, into the sales that they describe.

Rows are one sale if they share an external ID, or else a name and a start. A row that names no sale
continues the one above. A sale's own cells may be on any of its rows, but they must agree.

Prices are read last, once the sale is known, because its currency decides what 12.345 means.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from inventory.common.spelling import decimal_marks
from inventory.models import Sale
from seckill.features.spreadsheets.cells import COUNTS, PRICES, name_key, read_cell, visible
from seckill.features.spreadsheets.columns import OF_A_VARIANT, plain
from seckill.features.spreadsheets.sheet import Row, Sheet

Identity = str | tuple[str, object]

_SENT_BY_PROGRAMS = ("external_id", "sku", "required_claim")  # A program must match these exactly.
_NEVER_GOODS = ("subtotal", "subtotals", "grandtotal", "小计", "合计", "总计", "共计", "汇总")
# Excel names a subtotal after its group, as in "Boots Total".
_TOTAL = re.compile(rf"(\b(totals?|sum)|{'|'.join(_NEVER_GOODS)})\W*$", re.IGNORECASE)


class ListedVariant(NamedTuple):
    """Pairs a row with the values of the cells that have been read."""

    row: Row
    values: dict[str, Any]


@dataclass
class Listing:
    """Describes one sale as the file has it. Blank cells are left out."""

    first_row: int
    is_withheld: bool
    values: dict[str, Any] = field(default_factory=dict)
    row_of: dict[str, int] = field(default_factory=dict)  # This says which row gave each value.
    variants: list[dict[str, Any]] = field(default_factory=list)
    variant_rows: list[int] = field(default_factory=list)


def identity(external_id: str, name: str, starts_at: object) -> Identity:
    return name_key(external_id) or (name_key(name), starts_at)


def span_of(values: Mapping[str, Any]) -> dict[str, datetime]:
    """Return the start and the end that follow from the slots, if there are any."""
    slots = values.get("slots")
    return {"starts_at": slots[0].starts_at, "ends_at": slots[-1].ends_at} if slots else {}


class ListingReader:
    """Reads one sheet, and leaves the faults and warnings with it."""

    def __init__(self, sheet: Sheet, defaults: Mapping[str, Any]) -> None:
        self._sheet, self._defaults = sheet, dict(defaults)
        self._faulty_rows: set[int] = set()
        marks = decimal_marks(
            cell
            for row in sheet.rows
            for column, cell in row.cells.items()
            if column in PRICES + COUNTS and isinstance(cell, str)
        )
        # Rows repeat their times and slots, which are slow to read.
        self._read_cell = lru_cache(1000, typed=True)(partial(read_cell, decimal_marks=marks))

    def groups(self) -> dict[Identity, list[ListedVariant]]:
        """Read every cell but the prices, and group the rows by the sale that they name."""
        groups: dict[Identity, list[ListedVariant]] = {}
        known: dict[Identity, dict[str, Any]] = {}  # This has the values of each group so far.
        key, units_above, earlier_sums = None, 0, {0}
        for row in self._sheet.rows:
            values = self._read(row, [name for name in row.cells if name not in PRICES])
            if _is_total(values, units_above - values.get("stock", 0) in earlier_sums):
                message = _("This may be a sale, or the total of the rows above. Delete a total.")
                self._fault(row.number, "", message)
            else:
                earlier_sums.add(units_above)
                units_above += values.get("stock", 0)
            if key is None or not _continues(known[key], values):
                starts_at = (self._defaults | values | span_of(values)).get("starts_at")
                key = identity(values.get("external_id", ""), values.get("name", ""), starts_at)
            groups.setdefault(key, []).append(ListedVariant(row, values))
            known[key] = values | known.get(key, {})
        return groups

    def listing(self, lines: list[ListedVariant], stored: Sale | None) -> Listing | None:
        """Join one sale's rows, or return None if any of them has a fault."""
        numbers = [line.row.number for line in lines]
        listing = Listing(numbers[0], not self._sheet.withheld_rows.isdisjoint(numbers))
        currency = next(
            (values["currency"] for _row, values in lines if "currency" in values),
            self._defaults.get("currency", stored.currency if stored else ""),
        )
        exported = _exported_prices(stored) if stored else {}
        for row, values in lines:
            prices = {name: exported.get(row.cells[name]) for name in PRICES if name in row.cells}
            unknown = [name for name, price in prices.items() if price is None]
            self._add_row(listing, row, values | prices | self._read(row, unknown, currency))
        for name, time in span_of(listing.values).items():
            if listing.values.setdefault(name, time) != time:
                message = _("This follows from the slots, which say otherwise. Leave it blank.")
                self._fault(listing.row_of[name], name, message)
        return listing if self._faulty_rows.isdisjoint(numbers) else None

    def _read(self, row: Row, columns: list[str], currency: str = "") -> dict[str, Any]:
        values = {}
        for column in columns:
            cell = row.cells[column]
            try:
                values[column] = self._read_cell(column, cell, currency=currency)
            except ValidationError as error:
                self._fault(row.number, column, f"{str(cell)[:40]!r}. {' '.join(error.messages)}")
            if column in _SENT_BY_PROGRAMS and visible(str(cell)) != str(cell).strip():
                message = _("An invisible character is removed, or an odd space is made plain.")
                self._sheet.warn(row.number, column, message)
        return values

    def _add_row(self, listing: Listing, row: Row, values: dict[str, Any]) -> None:
        if row.is_variant:
            blank = {"sku": "", "name": "", "price": None, "stock": None}
            given = {OF_A_VARIANT[name]: values[name] for name in values.keys() & OF_A_VARIANT}
            listing.variants.append(blank | given)
            listing.variant_rows.append(row.number)
        for name in values.keys() - OF_A_VARIANT:
            first_row = listing.row_of.setdefault(name, row.number)
            first = listing.values.setdefault(name, values[name])
            if first == values[name]:
                continue
            if _is_same(first, values[name]):
                message = _("This differs from the sale's first spelling only in spacing or width.")
                self._sheet.warn(row.number, name, message)
            else:
                message = _("Row %d of the same sale has another value. Make them agree.")
                if name in ("starts_at", "slots"):
                    message += " " + _("For several times, write one row with all of its slots.")
                self._fault(row.number, name, message % first_row)

    def _fault(self, row: int, column: str, message: str) -> None:
        self._faulty_rows.add(row)
        self._sheet.fault(row, column, message)


def _exported_prices(sale: Sale) -> dict[object, Decimal]:
    """Map each stored price from its spelling, so that an export's 9.900 is not in doubt."""
    prices = [sale.list_price, *(variant.price for variant in sale.variants.all())]
    return {str(price): price for price in prices if price}


def _is_total(values: dict[str, Any], adds_up: bool) -> bool:
    """`adds_up` says whether its stock is the sum of the rows just above it."""
    labels = [values.get(name, "") for name in ("external_id", "name", "sku", "variant")]
    if any(plain(label) in _NEVER_GOODS for label in labels):
        return True
    return adds_up and bool(values.get("stock")) and any(map(_TOTAL.search, labels))


def _continues(last: dict[str, Any], values: dict[str, Any]) -> bool:
    if "external_id" in values:
        return False
    return all(
        _is_same(values[name], last.get(name))
        for name in values.keys() & {"name", "starts_at", "slots"}
    )


def _is_same(one: object, other: object) -> bool:
    if isinstance(one, str) and isinstance(other, str):
        return name_key(one) == name_key(other)
    return one == other
