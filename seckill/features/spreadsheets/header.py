"""Finds the header among a file's first rows, and decides which column is which.

The header is the first row with several known names, so titles may stand above it. An unknown
column is ignored and reported. One that is nearly a known column is refused, because ignoring a
misspelt limit would sell without that limit.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from django.utils.translation import gettext as _

from inventory.common.names import meant
from seckill.features.spreadsheets import columns
from seckill.features.spreadsheets.remarks import BadFile, Remark

WITHIN_ROWS = 20
MAX_COLUMNS = 1000
_MIN_KNOWN_NAMES = 3
_PRODUCT_TYPES = ("simple", "variable", "variation", "grouped", "external")


class Header(NamedTuple):
    row: int
    texts: list[str]  # This has each column's header, as the file spells it.
    names: dict[int, str]  # This maps each known column's position, from 0, to its name.
    shop: str  # This names the shop that exported the file, if one did.


def find_header(lines: Iterable[Sequence[object]]) -> Header | None:
    first_lines = list(islice(lines, WITHIN_ROWS + 1))
    for number, line in enumerate(first_lines[:WITHIN_ROWS], 1):
        texts = ["" if cell is None else str(cell).strip() for cell in line[:MAX_COLUMNS]]
        plain = [columns.plain(text) for text in texts]
        shop = columns.shop_of(set(plain))
        if not shop and _is_a_translated_export(plain, first_lines[number : number + 1]):
            message = _(
                "This is WooCommerce's export, but its headers are not in English. Set the "
                "language of your WordPress profile to English, and export it again."
            )
            raise BadFile(message)
        known = columns.BY_HEADER[shop]
        names = {position: known[text] for position, text in enumerate(plain) if text in known}
        if len(set(names.values())) >= _MIN_KNOWN_NAMES:
            if "name" not in names.values():
                names = {at: "name" if name == "title" else name for at, name in names.items()}
            return _checked(Header(number, texts, names, shop))
    return None


def _is_a_translated_export(headers: list[str], next_lines: list[Sequence[object]]) -> bool:
    """WooCommerce translates its headers, but not the types of product in its second column."""
    types = [str(cell).partition(",")[0] for line in next_lines for cell in line[1:2]]
    is_translated = headers[:1] == ["id"] and headers[1:2] != ["type"]
    return is_translated and any(each in _PRODUCT_TYPES for each in types)


def _checked(header: Header) -> Header:
    first_texts: dict[str, str] = {}
    faults = []
    for position, text in enumerate(header.texts):
        name = header.names.get(position)
        if name in first_texts:
            message = _('This repeats the column "%s".') % first_texts[name]
            faults.append(Remark(header.row, text, message))
        elif name:
            first_texts[name] = text
        elif not header.shop and (right := _nearly(text)):
            message = _("There is no such column. Did you mean %s?") % right
            faults.append(Remark(header.row, text, message))
    if faults:
        raise BadFile(faults)
    return header


def _nearly(text: str) -> str | None:
    """Name the column that the text misspells, or has with a remark such as "(minutes)"."""
    without_remark = columns.plain(re.split(r"[(（]", text)[0])
    return columns.BY_HEADER[""].get(without_remark) or meant(text, columns.TEMPLATE)
