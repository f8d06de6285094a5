"""Shows a sale's slots as rows of its form, and reads them back.

Slots are one field of the sale, so they cannot be an inline. The rows have an inline's markup,
though, by which the admin's own script adds and removes them.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from inventory.models import MAX_STOCK
from inventory.slots import MAX_SLOTS, Slot
from seckill.console.times import LocalTimeField

Row = list[str]  # A row has the text of each of the cells.
_CELLS = ("starts_at_0", "starts_at_1", "ends_at_0", "ends_at_1", "units", "DELETE")
_TIME = LocalTimeField()
_UNITS = forms.IntegerField(required=False, min_value=0, max_value=MAX_STOCK)


class SlotRows(forms.Widget):
    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[Row]:
        found = (re.fullmatch(rf"{name}-([0-9]{{1,4}})-\w+", key) for key in data)
        numbers = sorted({int(each[1]) for each in found if each})
        rows = ([data.get(f"{name}-{number}-{cell}", "") for cell in _CELLS] for number in numbers)
        return [row for row in rows if "".join(row).strip()]

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> Any:
        rows = [dict(zip(_CELLS, row, strict=True)) for row in value]
        context = {"name": name, "rows": [*rows, None], "count": len(rows), "most": MAX_SLOTS}
        return render_to_string("seckill/slot_rows.html", context)

    def id_for_label(self, id_: str) -> str:
        return ""


class SlotsField(forms.Field):
    widget = SlotRows
    stored: Sequence[Slot] = ()

    def prepare_value(self, value: Any) -> list[Row]:
        return [_row_of(each) if isinstance(each, Slot) else each for each in value or ()]

    def clean(self, value: list[Row]) -> list[Slot]:
        slots, errors = [], []
        for index, row in enumerate(value):
            try:
                slots += [] if row[-1] else [self._slot_of(row, self.stored[index : index + 1])]
            except ValidationError as error:
                blanks = {"number": index + 1, "fault": error.messages[0]}
                errors.append(_("Slot %(number)d: %(fault)s") % blanks)
        if errors:
            raise ValidationError(errors)
        return slots

    def _slot_of(self, row: Row, stored: Sequence[Slot]) -> Slot:
        if not all(cell.strip() for cell in row[:4]):
            raise ValidationError(_("Its start and its end each need a date and a time."))
        starts_at = _time_of(row[0:2], [each.starts_at for each in stored])
        ends_at = _time_of(row[2:4], [each.ends_at for each in stored])
        return Slot(starts_at, ends_at, _UNITS.clean(row[4].strip()))


def _time_of(cells: list[str], stored: list[datetime]) -> datetime:
    """A time that was only shown is not read, since it may be rounded or have two readings."""
    return next((each for each in stored if _TIME.prepare_value(each) == cells), None) or (
        _TIME.clean(cells)
    )


def _row_of(slot: Slot) -> Row:
    times = [*_TIME.prepare_value(slot.starts_at), *_TIME.prepare_value(slot.ends_at)]
    return [*times, "" if slot.units is None else str(slot.units), ""]
