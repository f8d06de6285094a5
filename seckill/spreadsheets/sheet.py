"""Opens a file, finds its header, and gives its rows by the template's column names."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from pathlib import PurePath
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from seckill.slips import meant
from seckill.spreadsheets import columns
from seckill.spreadsheets.faults import Fault, Refused

MAX_BYTES = 10 * 2**20
MAX_UNPACKED_BYTES = 100 * 2**20
MAX_ROWS = 20_000
MAX_COLUMNS = 200
HEADER_WITHIN_ROWS = 20
_MIN_KNOWN_HEADERS = 3

Cell = str | int | float | datetime


class Row(NamedTuple):
    number: int
    cells: dict[str, Cell]  # Those that are not blank.


class Sheet(NamedTuple):
    headers: dict[str, str]  # For each column that it has, the file's own spelling.
    rows: list[Row]
    ignored: list[str]
    is_shopify: bool
    decimal_commas: bool


def read_sheet(name: str, content: bytes, encoding: str) -> Sheet:
    if len(content) > MAX_BYTES:
        raise Refused(_("The file is larger than %d MiB. Split it.") % (MAX_BYTES // 2**20))
    suffix = PurePath(name).suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".et"):
        raise Refused(_("Files of type %s cannot be read. Save it as XLSX or CSV.") % suffix)
    tables = _workbook(content) if suffix == ".xlsx" else _delimited(content, encoding)
    found = [sheet for delimiter, lines in tables if (sheet := _sheet(lines, delimiter))]
    filled = [sheet for sheet in found if sheet.rows]
    if not found:
        message = _("No header is in the first %d rows. It needs name, price and stock.")
        raise Refused(message % HEADER_WITHIN_ROWS)
    if len(filled) != 1:
        several = _("Several sheets have sales. Put them on one, or import each as a file.")
        raise Refused(several if filled else _("The file has a header, but no sales."))
    return filled[0]


def _delimited(content: bytes, encoding: str) -> Iterator[tuple[str, Iterator[list[Any]]]]:
    """The text as read with each delimiter. Only the right one shows a header."""
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        message = _(
            "The file's encoding is not %s. Save it as CSV UTF-8 or as XLSX, or name its encoding:"
            " Chinese Excel writes GBK, and Western Excel Windows-1252."
        )
        raise Refused(message % encoding.upper()) from error
    csv.field_size_limit(MAX_BYTES)
    for delimiter in ",;\t":
        yield delimiter, csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)


def _workbook(content: bytes) -> list[tuple[str, Iterator[list[Any]]]]:
    import openpyxl  # Only here, since it would add a tenth to each web process's start.

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise Refused(
                    _("Unpacked, the workbook is too large. Split it, or save it as CSV.")
                )
        with warnings.catch_warnings(action="ignore"):  # Of styles and extensions that it skips.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [("", iter(_lines_of(sheet))) for sheet in shown]
    except Refused:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise Refused(_("This is no XLSX file, or it has a password. Save it again.")) from error


def _lines_of(sheet: Any) -> list[list[Any]]:
    sheet.reset_dimensions()  # Some programs state a smaller size than they wrote.
    lines = []
    for cells in sheet.iter_rows():
        lines.append([_value(cell) for cell in cells[:MAX_COLUMNS]])
        if len(lines) > MAX_ROWS + HEADER_WITHIN_ROWS and any(lines[-1]):
            break
    return lines


def _value(cell: Any) -> Any:
    """A number in a format such as 00000 shows zeros that its value lacks."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _sheet(lines: Iterator[list[Any]], delimiter: str) -> Sheet | None:
    numbered = enumerate(lines, 1)
    for number, line in islice(numbered, HEADER_WITHIN_ROWS):
        texts = ["" if cell is None else str(cell).strip() for cell in line[:MAX_COLUMNS]]
        is_shopify = not columns.HANDLES.isdisjoint(map(columns.plain, texts))
        names = [_column(text, is_shopify) for text in texts]
        if len(set(names) - {None}) >= _MIN_KNOWN_HEADERS:
            if "name" not in names and "title" in names:
                names[names.index("title")] = "name"
            headers = _checked_headers(number, texts, names, is_shopify)
            ignored = [text for text, name in zip(texts, names, strict=True) if text and not name]
            rows = _rows(numbered, names, is_text=bool(delimiter))
            return Sheet(headers, rows, [] if is_shopify else ignored, is_shopify, delimiter == ";")
    return None


def _column(header: str, is_shopify: bool) -> str | None:
    if is_shopify:
        return columns.SHOPIFYS.get(columns.plain(header))
    return columns.OURS.get(columns.plain(header))


def _checked_headers(
    number: int, texts: list[str], names: list[str | None], is_shopify: bool
) -> dict[str, str]:
    headers: dict[str, str] = {}
    faults = []
    for text, name in zip(texts, names, strict=True):
        if name in headers:
            faults.append(Fault(number, text, _('This repeats the column "%s".') % headers[name]))
        elif name:
            headers[name] = text
        elif not is_shopify and (right := _nearly(text)):
            faults.append(
                Fault(number, text, _("There is no such column. Did you mean %s?") % right)
            )
    if faults:
        raise Refused(faults)
    return headers


def _nearly(header: str) -> str | None:
    """A remark such as "(minutes)" may change what a column means, so it is not just dropped."""
    without_remark = columns.plain(re.split(r"[(（]", header)[0])
    return columns.OURS.get(without_remark) or meant(header, columns.TEMPLATE)


def _rows(
    lines: Iterable[tuple[int, list[Any]]], names: list[str | None], *, is_text: bool
) -> list[Row]:
    rows = []
    for number, line in lines:
        filled = [
            (at, cell) for at, cell in enumerate(line) if cell is not None and str(cell).strip()
        ]
        if is_text and filled and len(names) <= filled[-1][0] < MAX_COLUMNS:
            message = _("The row has more cells than the header. Quote any cell that has a comma.")
            raise Refused([Fault(number, str(filled[-1][0] + 1), message)])
        cells = {name: cell for at, cell in filled if at < len(names) and (name := names[at])}
        if cells:
            rows.append(Row(number, cells))
        if len(rows) > MAX_ROWS:
            raise Refused(_("The file has more than %d rows. Split it.") % MAX_ROWS)
    return rows
