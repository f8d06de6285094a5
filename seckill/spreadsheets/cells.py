"""What one cell means, and how text is written so that a spreadsheet leaves it alone."""

import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import translation
from django.utils.translation import gettext as _

from inventory.common.text import is_storable
from inventory.models import Entry, LatePayment, clean_currency
from seckill.spelling import read_claim, read_number, read_time
from seckill.spreadsheets.columns import plain
from seckill.spreadsheets.sheet import Cell

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER_OR_DATE = re.compile(r"[\d\s.,:/%eE+\-]+")
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d+")


def text_cell(text: str) -> str:
    if _FORMULA.match(text):
        return f"'{text}"
    # A spreadsheet keeps 15 digits of a number. With a tab after it, the cell is text.
    return f"{text}\t" if _NUMBER_OR_DATE.fullmatch(text) else text


def read_cell(column: str, cell: Cell, *, decimal_commas: bool = False) -> object:
    if column in ("price", "list_price"):
        return _number(cell, decimal_commas)
    if column in _COUNTS:
        number = _number(cell, decimal_commas)
        if number != int(number):
            raise ValidationError(_("Write a whole number."))
        return int(number)
    return _READERS.get(column, _text)(cell)


def _text(cell: Cell) -> str:
    text = str(cell).replace("\r\n", "\n").strip()
    if not is_storable(text):
        raise ValidationError(_("This has a character that cannot be stored."))
    is_guarded = text.startswith("'") and (_FORMULA.match(text[1:]) or text[1:2].isdigit())
    return text[1:] if is_guarded else text


def _identifier(cell: Cell) -> str:
    is_long = isinstance(cell, int | float) and abs(cell) >= 10**15
    if is_long or isinstance(cell, datetime) or _ROUNDED.fullmatch(str(cell)):
        message = _("The spreadsheet changed this. Format the column as text, then retype it.")
        raise ValidationError(message)
    return _text(cell)


def _number(cell: Cell, decimal_commas: bool) -> Decimal:
    if type(cell) in (int, float):
        return Decimal(f"{cell:.15g}")  # As the spreadsheet shows it, without a formula's noise.
    return read_number(_text(cell), decimal_commas=decimal_commas)


def _choice(choices: Any, cell: Cell) -> str:
    for language in ("en", "zh-hans"):
        with translation.override(language):
            for value, label in choices.choices:
                if plain(cell) in (value, plain(label)):
                    return value
    raise ValidationError(_("Use one of %s.") % ", ".join(choices.values))


_COUNTS = (
    "stock",
    "per_buyer_limit",
    "max_holds_per_buyer",
    "admit_per_second",
    "payment_window_seconds",
)
_READERS: dict[str, Callable[[Cell], object]] = {
    "external_id": _identifier,
    "sku": _identifier,
    "currency": lambda cell: clean_currency(_text(cell)),
    "starts_at": lambda cell: read_time(_text(cell)),
    "ends_at": lambda cell: read_time(_text(cell)),
    "entry": partial(_choice, Entry),
    "late_payment": partial(_choice, LatePayment),
    "required_claim": lambda cell: read_claim(_text(cell)),
}
