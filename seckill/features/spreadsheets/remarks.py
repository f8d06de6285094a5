"""Words what an import tells the operator about places in the file.

A remark is a fault or a warning. One fault refuses the whole file. A warning names something that
the import skipped or altered, or that the operator probably did not intend.
"""

from collections import defaultdict
from typing import NamedTuple

from django.utils.translation import gettext as _

MAX_FAULTS_SHOWN = 100
MAX_ROWS_SHOWN = 20  # This many rows are named in one warning, and the others are counted.


class Remark(NamedTuple):
    row: int  # This is the spreadsheet's own row number, or 0 for the whole file.
    column: str  # This is the file's own header for the column, or "" for the whole row.
    message: str


class BadFile(Exception):
    """The file has faults, so nothing of it is imported."""

    def __init__(self, faults: list[Remark] | str) -> None:
        faults = [Remark(0, "", faults)] if isinstance(faults, str) else sorted(set(faults))
        self.lines = [_line([row], column, text) for row, column, text in faults[:MAX_FAULTS_SHOWN]]
        if len(faults) > MAX_FAULTS_SHOWN:
            self.lines.append(_("And %d more.") % (len(faults) - MAX_FAULTS_SHOWN))
        super().__init__("\n".join(self.lines))


def warning_lines(warnings: list[Remark]) -> list[str]:
    """Write each message once, with all the rows that it is about."""
    rows_of = defaultdict(list)
    for row, column, message in sorted(set(warnings)):
        rows_of[column, message].append(row)
    return [_line(rows, column, message) for (column, message), rows in rows_of.items()]


def _line(rows: list[int], column: str, message: str) -> str:
    if rows == [0]:
        return message
    place = (_("Rows %s") if rows[1:] else _("Row %s")) % ", ".join(map(str, rows[:MAX_ROWS_SHOWN]))
    if len(rows) > MAX_ROWS_SHOWN:
        place = _("%s and %d more") % (place, len(rows) - MAX_ROWS_SHOWN)
    if column:
        return _('%s, column "%s": %s') % (place, column, message)
    return _("%s: %s") % (place, message)
