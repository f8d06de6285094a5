"""Opens a CSV or XLSX file, and returns its one sheet of sales.

A file's name says which kind it is. A CSV file's separator is the one that shows a header, and its
encoding is the caller's to name.
"""

import csv
import io
from collections.abc import Iterator
from pathlib import PurePath

from django.utils.translation import gettext as _

from seckill.features.spreadsheets.cells import is_blank
from seckill.features.spreadsheets.header import MAX_COLUMNS, WITHIN_ROWS, Header, find_header
from seckill.features.spreadsheets.remarks import BadFile, Remark
from seckill.features.spreadsheets.sheet import Sheet

MAX_BYTES = 10 * 2**20


def read_sheet(name: str, content: bytes, encoding: str) -> Sheet:
    if len(content) > MAX_BYTES:
        raise BadFile(_("The file is larger than %d MiB. Split it.") % (MAX_BYTES // 2**20))
    suffix = PurePath(name).suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".et"):
        raise BadFile(_("Files of type %s cannot be read. Save it as XLSX or CSV.") % suffix)
    if suffix == ".xlsx":
        # Importing openpyxl at the top would add a tenth to each web process's start.
        from seckill.features.spreadsheets.workbook import read_workbook

        sheet = read_workbook(content)
    else:
        sheet = _read_csv(content, encoding)
    if sheet is None:
        message = _("No header is in the first %d rows. It needs name, price and stock.")
        raise BadFile(message % WITHIN_ROWS)
    if missing := [name for name in ("name", "price", "stock") if name not in sheet.headers]:
        raise BadFile(_("The file lacks these columns: %s.") % ", ".join(missing))
    return sheet


def _read_csv(content: bytes, encoding: str) -> Sheet | None:
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        message = _(
            "The file's encoding is not %s. Save it as CSV UTF-8 or as XLSX, or name its encoding:"
            " Chinese Excel writes GBK, and Western Excel Windows-1252."
        )
        raise BadFile(message % encoding.upper()) from error
    csv.field_size_limit(MAX_BYTES)
    for delimiter in ",;\t":
        if header := find_header(_lines(text, delimiter, strict=False)):
            return _read_lines(text, delimiter, header)
    return None


def _lines(text: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    source = io.StringIO(text, newline="")
    return csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _read_lines(text: str, delimiter: str, header: Header) -> Sheet:
    # Without `strict`, a quote that is never closed would swallow all the rows below it.
    lines = _lines(text, delimiter, strict=True)
    sheet, number = Sheet(header), 0
    try:
        for number, line in enumerate(lines, 1):
            if not any(line):
                continue
            if number >= header.row and len(line) > len(header.texts):
                _check_surplus(sheet, number, line)
            sheet.add_line(number, line[: len(header.texts)] if number > header.row else line)
    except csv.Error as error:
        message = _('A quote is not closed at its cell\'s end. Write a quote in a cell as "".')
        raise BadFile([Remark(number + 1, "", message)]) from error
    return sheet


def _check_surplus(sheet: Sheet, number: int, line: list[str]) -> None:
    """A line is longer than the header when a separator in a cell has pushed the others right."""
    message = _("The row has more cells than the header. Quote any cell that has a comma.")
    if all(map(is_blank, line[len(sheet.header.texts) :])):
        sheet.warn(number, "", message)
    elif all(map(is_blank, line[MAX_COLUMNS:])):
        raise BadFile([Remark(number, "", message)])
    else:
        raise BadFile(_("The file has more than %d columns. Delete some.") % MAX_COLUMNS)
