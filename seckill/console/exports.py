"""Writes the admin's exports as CSV files that a spreadsheet opens without changing them.

An export yields one page of rows at a time, so a long one needs little memory.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from django.conf import settings
from django.http import StreamingHttpResponse
from django.utils import timezone

FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER_OR_DATE = re.compile(r"[\d\s.,:/%eE+\-]+")
_BYTE_ORDER_MARK = "\ufeff"  # Excel reads a file as UTF-8 only if it starts with this mark.


def download(name: str, lines: Iterator[str]) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        lines,
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def table_csv(header: Iterable[str], pages: Iterable[Iterable[Iterable[object]]]) -> Iterator[str]:
    yield _BYTE_ORDER_MARK + _lines([header])
    yield from map(_lines, pages)


def records_csv(
    pages: Iterable[Iterable[Mapping[str, Any]]],
    *,
    columns: Sequence[str],
    texts: Sequence[str],
    times: Sequence[str],
) -> Iterator[str]:
    """The columns in `texts` stay text, and those in `times` are in the shop's time zone."""
    zone = timezone.get_default_timezone()

    def cell(name: str, value: Any) -> object:
        if value is None:
            return ""
        if name in times:
            return f"{value.astimezone(zone):%Y-%m-%d %H:%M:%S}"
        return text_cell(str(value)) if name in texts else value

    header = [f"{name} ({settings.TIME_ZONE})" if name in times else name for name in columns]
    rows = ([[cell(name, record[name]) for name in columns] for record in page] for page in pages)
    return table_csv(header, rows)


def text_cell(text: str) -> str:
    if FORMULA.match(text):
        return f"'{text}"
    # A spreadsheet keeps 15 digits of a number. With a tab after it, the cell is text.
    return f"{text}\t" if _NUMBER_OR_DATE.fullmatch(text) else text


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
