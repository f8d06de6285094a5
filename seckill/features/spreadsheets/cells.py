"""Reads the value of one cell.

Spreadsheets change what people type: a long SKU is rounded, a size such as 3-4 becomes a date, and
a failed formula leaves #N/A. Such a cell is refused, because its first value cannot be recovered.
Text that was pasted from elsewhere may carry characters that nobody can see, which do not count.
"""

import re
import unicodedata
from collections.abc import Callable, Set
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import translation
from django.utils.translation import gettext as _

from inventory.common.money import MAX_DECIMALS, decimals_of
from inventory.common.spelling import read_number, read_time, require_sign_of
from inventory.common.text import is_storable
from inventory.models import EntryRule, LatePayment, clean_currency
from inventory.presale import read_requirement
from seckill.console.exports import FORMULA
from seckill.features.spreadsheets.columns import plain
from seckill.features.spreadsheets.slots import read_slots

Cell = str | int | float | date

PRICES = ("price", "list_price")
COUNTS = (
    "stock",
    "per_buyer_limit",
    "campaign_limit",
    "max_holds_per_buyer",
    "admit_per_second",
    "payment_window_seconds",
    "offer_window_seconds",
    "seckill_id",
)
_YES = ("yes", "y", "true", "1", "on", "是", "开", "开启")
_NO = ("no", "n", "false", "0", "off", "否", "关", "关闭")
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d+")
_ERROR = re.compile(r"#(N/A|(NULL|DIV/0|VALUE|REF|NUM|SPILL|CALC|ERROR)!|NAME\?|#{2,})")


def visible(text: str) -> str:
    """Drop the characters that have no width, and turn each kind of space into a plain one."""
    if not text.isprintable():
        text = "".join(each for each in text if unicodedata.category(each) != "Cf")
        text = re.sub(r"\s", " ", text)
    return text.strip()


def name_key(text: str) -> str:
    """Two names are the same if they differ only in spacing, width or invisible characters."""
    return " ".join(unicodedata.normalize("NFKC", visible(text)).split())


def is_blank(cell: Cell | None) -> bool:
    return cell is None or (isinstance(cell, str) and not visible(cell))


def read_cell(
    column: str, cell: Cell, *, currency: str | None = None, decimal_marks: Set[str] = frozenset()
) -> object:
    """Read a cell of the template's column, or raise ValidationError.

    The `currency`, and the `decimal_marks` that the file's other numbers show, decide whether a
    number such as 1.200 has one reading. Without a currency, a price may have any one's decimals.
    """
    if isinstance(cell, str) and _ERROR.fullmatch(cell.strip()):
        raise ValidationError(_("The spreadsheet shows an error here, in place of a value."))
    if column in PRICES:
        require_sign_of(currency or "", str(cell))
        decimals = MAX_DECIMALS if currency is None else decimals_of(currency)
        return _number(cell, decimals, decimal_marks)
    if column in COUNTS:
        number = _number(cell, 0, decimal_marks)
        if number != int(number):
            raise ValidationError(_("Write a whole number."))
        return int(number)
    return _READERS.get(column, _text)(cell)


def _text(cell: Cell) -> str:
    if not isinstance(cell, str | int | float):
        raise _changed_by_the_spreadsheet()
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell).replace("\r\n", "\n").strip()
    if not is_storable(text):
        raise ValidationError(_("This has a character that cannot be stored."))
    is_guarded = text.startswith("'") and (FORMULA.match(text[1:]) or text[1:2].isdigit())
    return text[1:] if is_guarded else text


def _visible_text(cell: Cell) -> str:
    return visible(_text(cell))


def _identifier(cell: Cell) -> str:
    is_long = isinstance(cell, int | float) and abs(cell) >= 10**15
    if is_long or _ROUNDED.fullmatch(str(cell)):
        raise _changed_by_the_spreadsheet()
    return _visible_text(cell)


def _changed_by_the_spreadsheet() -> ValidationError:
    return ValidationError(
        _("The spreadsheet changed this. Format the column as text, then retype it.")
    )


def _number(cell: Cell, decimals: int, marks: Set[str]) -> Decimal:
    if type(cell) in (int, float):
        return Decimal(f"{cell:.15g}")  # A spreadsheet shows 15 digits, and hides a float's noise.
    if "," in marks:
        decimals = min(decimals, 2)  # Beside 9,90, the point of 1.200 is in doubt in any currency.
    return read_number(_visible_text(cell), decimals=decimals, decimal_commas=marks != {"."})


def _time(cell: Cell, *, is_an_end: bool = False) -> datetime:
    return read_time(_visible_text(str(cell)), is_an_end=is_an_end)


def _yes_or_no(cell: Cell) -> bool:
    if plain(cell) not in _YES + _NO:
        raise ValidationError(_("Write yes or no."))
    return plain(cell) in _YES


def _choice(choices: Any, cell: Cell) -> str:
    for language in ("en", "zh-hans"):
        with translation.override(language):
            for value, label in choices.choices:
                if plain(cell) in (value, plain(label)):
                    return value
    raise ValidationError(_("Use one of %s.") % ", ".join(choices.values))


_READERS: dict[str, Callable[[Cell], object]] = {
    "external_id": _identifier,
    "sku": _identifier,
    "currency": lambda cell: clean_currency(_visible_text(cell)),
    "starts_at": _time,
    "ends_at": partial(_time, is_an_end=True),
    "draw_at": _time,
    "slots": lambda cell: read_slots(_visible_text(str(cell))),
    "campaign": _visible_text,
    "waiting_list": _yes_or_no,
    "needs_address": _yes_or_no,
    "entry": partial(_choice, EntryRule),
    "late_payment": partial(_choice, LatePayment),
    "required_claim": lambda cell: read_requirement(_visible_text(cell)),
}
