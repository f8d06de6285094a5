"""Reads the one sheet of an XLSX file that has sales, as the operator sees it.

A small workbook can describe a huge grid, so openpyxl only streams the values, and never builds the
grid. In that mode it says nothing of merged cells, hidden rows or formulas that lack a result.
`layout` reads those first, together with the sheet's true size.
"""

import io
import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any
from zipfile import ZipFile

from django.utils.translation import gettext as _
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import is_datetime
from openpyxl.utils.escape import unescape

from seckill.features.spreadsheets.header import MAX_COLUMNS, Header, find_header
from seckill.features.spreadsheets.layout import SheetLayout, awaits_calculation, read_layout
from seckill.features.spreadsheets.remarks import BadFile, Remark
from seckill.features.spreadsheets.sheet import Row, Sheet

MAX_UNPACKED_BYTES = 100 * 2**20
MAX_TAGS = 5_000_000  # Each XML tag costs memory, however short it is. A cell has about four.
MAX_SHEETS = 100
LAST_ROW = 100_000


def read_workbook(content: bytes) -> Sheet | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles that it skips.
            reader = ExcelReader(
                io.BytesIO(content), read_only=True, data_only=True, keep_links=False
            )
            _check_size(reader.archive)
            reader.read()
            return _sheet_of_sales(reader)
    except BadFile:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise BadFile(_("This is no XLSX file, or it has a password. Save it again.")) from error


def _check_size(archive: ZipFile) -> None:
    parts = archive.infolist()
    if (
        sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES
        or sum(archive.read(part).count(b"<") for part in parts) > MAX_TAGS
    ):
        raise BadFile(_("Unpacked, the workbook is too large. Split it, or save it as CSV."))


def _sheet_of_sales(reader: Any) -> Sheet | None:
    """Return the only sheet that has sales, or else one that has just a header."""
    if len(reader.wb.worksheets) > MAX_SHEETS:
        raise BadFile(_("The workbook has more than %d sheets. Delete some.") % MAX_SHEETS)
    paths = {each.name: relation.target for each, relation in reader.parser.find_sheets()}
    is_uncalculated = awaits_calculation(reader.archive.read(reader.parser.workbook_part_name))
    found, skipped = None, []
    for worksheet in reader.wb.worksheets:
        with reader.archive.open(paths[worksheet.title]) as source:
            layout = read_layout(source, is_uncalculated=is_uncalculated)
        if not layout.filled_rows:
            continue
        worksheet.reset_dimensions()  # Some programs state a smaller size than they wrote.
        if worksheet.sheet_state != "visible":
            skipped.append(_('The sheet "%s" is hidden, so it is skipped.') % worksheet.title)
        elif header := find_header(worksheet.iter_rows(max_col=MAX_COLUMNS, values_only=True)):
            sheet = _read_worksheet(worksheet, layout, header)
            if found and found.rows and sheet.rows:
                message = _("Several sheets have sales. Put them on one, or import each as a file.")
                raise BadFile(message)
            if found is None or sheet.rows:
                found = sheet
        else:
            skipped.append(_('The sheet "%s" has no header, so it is skipped.') % worksheet.title)
    if found:
        found.warnings += [Remark(0, "", message) for message in skipped]
    return found


def _read_worksheet(worksheet: Any, layout: SheetLayout, header: Header) -> Sheet:
    last_row = max(layout.filled_rows)
    if last_row > LAST_ROW:
        message = _("A sheet must end by row %d. Delete this row, or move it up.") % LAST_ROW
        raise BadFile([Remark(last_row, "", message)])
    if layout.last_column > MAX_COLUMNS:
        raise BadFile(_("The file has more than %d columns. Delete some.") % MAX_COLUMNS)
    sheet = Sheet(header)
    lines = worksheet.iter_rows(max_row=last_row, max_col=layout.last_column)
    for number, cells in enumerate(lines, 1):
        if number in layout.filled_rows:
            sheet.add_line(number, [_value(cell) for cell in cells])
    _spread_merged_cells(sheet, layout)
    for number, position in layout.uncalculated:
        if number > header.row and position in header.names:
            message = _(
                "This formula has no result yet. Open the file in a spreadsheet and save it."
            )
            sheet.fault(number, header.names[position], message)
    if sheet.faults:  # The cells in question look blank, which would cause misleading faults.
        raise BadFile(sheet.faults)
    for row in sheet.rows:
        if row.number in layout.hidden_rows:
            sheet.warn(row.number, "", _("This is hidden, but it is imported like the others."))
    for position, name in header.names.items():
        if any(position in positions for positions in layout.hidden_columns):
            sheet.warn(header.row, name, _("This is hidden, but it is imported like the others."))
    return sheet


def _value(cell: Any) -> Any:
    if isinstance(cell.value, str):
        return unescape(cell.value)  # Excel writes a carriage return as _x000D_.
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # The format shows leading zeros.
    if isinstance(cell.value, datetime) and cell.value.time() == time():
        shows_no_clock = is_datetime(cell.number_format.lower()) == "date"
        return cell.value.date() if shows_no_clock else cell.value
    return cell.value


def _spread_merged_cells(sheet: Sheet, layout: SheetLayout) -> None:
    """Give a merged cell's value to every row that it covers. The file has it only in the first."""
    covered: set[tuple[int, str]] = set()
    for first, others, names in _merged_cells(sheet, layout):
        for name in names:
            places = {(row.number, name) for row in (first, *others)}
            if not covered.isdisjoint(places):
                raise ValueError("Merged cells overlap, which no spreadsheet allows.")
            covered |= places
        name = names[0]
        if name not in first.cells:
            continue
        if len(names) > 1:
            message = _("This is merged over several columns. Give each column its own cell.")
            sheet.fault(first.number, name, message)
        elif name == "stock" and others:
            message = _("This may be each row's stock, or their total. Give each row its own cell.")
            sheet.fault(first.number, name, message)
        for row in others:
            row.cells[name] = first.cells[name]


def _merged_cells(sheet: Sheet, layout: SheetLayout) -> Iterator[tuple[Row, list[Row], list[str]]]:
    """Yield the first row, the other rows and the known columns of each merged cell."""
    numbers = [row.number for row in sheet.rows]
    for rows, positions in layout.merged:
        names = [name for position, name in sheet.header.names.items() if position in positions]
        covered = (
            names and sheet.rows[bisect_left(numbers, rows.start) : bisect_right(numbers, rows[-1])]
        )
        if covered:
            yield covered[0], covered[1:], names
