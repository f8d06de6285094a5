"""Keeps a file's rows by the template's column names, whichever kind of file they came from.

The sheet also gathers the faults and warnings of every later step. Those steps name a column as the
template does, and the sheet reports it as the file does.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from seckill.features.spreadsheets.cells import Cell, is_blank
from seckill.features.spreadsheets.header import Header
from seckill.features.spreadsheets.remarks import BadFile, Remark

MAX_ROWS = 20_000


class Row(NamedTuple):
    number: int
    cells: dict[str, Cell]  # Blank cells are left out.
    is_variant: bool = True  # A shop's export also has rows for a product's texts or pictures.


class Sheet:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.headers = {name: header.texts[position] for position, name in header.names.items()}
        self.rows: list[Row] = []
        self.faults: list[Remark] = []
        self.warnings: list[Remark] = []
        self.withheld_rows: set[int] = set()  # The import never publishes these rows' sales.
        self._filled_positions: set[int] = set()
        self._filled_rows = 0

    def add_line(self, number: int, line: Sequence[Any]) -> None:
        """Take any line of the file, and keep its known cells if it is below the header."""
        filled = {position: cell for position, cell in enumerate(line) if not is_blank(cell)}
        if not filled or number == self.header.row:
            return
        if number < self.header.row:
            self.warn(number, "", _("This is above the header, so it is skipped."))
            return
        self._filled_rows += 1
        if self._filled_rows > MAX_ROWS:
            raise BadFile(_("The file has more than %d rows. Split it.") % MAX_ROWS)
        self._filled_positions.update(filled)
        names, texts = self.header.names, self.header.texts
        if any(position >= len(texts) or not texts[position] for position in filled):
            self.warn(number, "", _("A cell has no header above it, so it is ignored."))
        if cells := {names[position]: filled[position] for position in filled if position in names}:
            self.rows.append(Row(number, cells))
        else:
            self.warn(number, "", _("Only ignored columns are filled in, so this is skipped."))

    def ignored_columns(self) -> list[str]:
        """List the unknown columns. A shop's export has dozens, so its empty ones are left out."""
        return [
            text
            for position, text in enumerate(self.header.texts)
            if text and position not in self.header.names
            if position in self._filled_positions or not self.header.shop
        ]

    def fault(self, row: int, column: str, message: str) -> None:
        self.faults.append(Remark(row, self.headers.get(column, column), message))

    def warn(self, row: int, column: str, message: str) -> None:
        self.warnings.append(Remark(row, self.headers.get(column, column), message))
