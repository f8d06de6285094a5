"""Turns the rows of Shopify's product export into the template's."""

import contextlib
import html
import re
from collections import Counter

from django.core.exceptions import SuspiciousOperation
from django.utils.html import strip_tags
from django.utils.text import Truncator, slugify

from inventory.models import MAX_DESCRIPTION_LENGTH
from seckill.spreadsheets.sheet import Row, Sheet

_OPTIONS = ("option1", "option2", "option3")


def as_template(sheet: Sheet) -> Sheet:
    """A product is a sale. Its first row has its texts, and rows that only add a picture go."""
    rows = [row for row in sheet.rows if row.cells.keys() - {"external_id", "picture_url"}]
    sizes = Counter(row.cells.get("external_id") for row in rows)
    seen, converted = set(), []
    for number, given in rows:
        cells, handle = dict(given), given.get("external_id")
        variant = " / ".join(str(cells.pop(option)) for option in _OPTIONS if option in cells)
        if variant and variant != "Default Title":
            cells["variant"] = variant
        if sizes[handle] > 1:
            options = variant.replace(".", "-")
            cells.setdefault("sku", slugify(f"{handle} {options}", allow_unicode=True))
        if "description" in cells:
            cells["description"] = _as_text(str(cells["description"]))
        if handle in seen:
            cells.pop("picture_url", None)
            cells.pop("list_price", None)
        seen.add(handle)
        converted.append(Row(number, cells))
    headers = {"variant": sheet.headers.get("option1", "variant")} | sheet.headers
    return sheet._replace(headers=headers, rows=converted)


def _as_text(markup: str) -> str:
    text = re.sub(r"(?=<(br|/p|/li|/div|/h\d)\b)", " ", markup)
    with contextlib.suppress(SuspiciousOperation):  # Then its tags stay, as text.
        text = html.unescape(strip_tags(text))
    return Truncator(" ".join(text.split())).chars(MAX_DESCRIPTION_LENGTH)
