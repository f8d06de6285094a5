"""Times, numbers and rules as operators write them, in a form or a spreadsheet's cell.

Each reader raises ValidationError for text that could mean two things.
"""

import re
import unicodedata
from datetime import datetime, timedelta, timezone
from decimal import Decimal

from dateutil import parser
from django.core.exceptions import ValidationError
from django.forms.utils import from_current_timezone
from django.utils.translation import gettext as _

from inventory.presale import RequiredClaim

_REWRITES = (
    (r"(\d+)\s*年\s*(\d+)\s*月\s*(\d+)\s*[日号]", r"\1-\2-\3 "),
    (r"(\d+)\s*[点时](?:\s*(\d+)\s*分?)?(?:\s*(\d+)\s*秒)?", r"\1:0\2:0\3"),
    (r":0(\d\d)", r":\1"),
    (r"(?:上午|早上)\s*([\d:]+)", r"\1 AM"),
    (r"(?:下午|晚上)\s*([\d:]+)", r"\1 PM"),
    (r"^(\d\d?)\.(\d\d?)\.(\d{4})", r"\3-\2-\1"),  # With dots, the day always comes first.
    (r"(?:UTC|GMT)(?=[+-])", ""),  # dateutil would read UTC+8 as eight hours behind.
)
_ONE_GUESS, _ANOTHER_GUESS = map(datetime.fromisoformat, ("0004-01-01", "0008-03-02"))
_NUMBER = re.compile(
    r"(?P<whole>\d*|[1-9]\d{0,2}(?P<mark>[ ,.'])\d{3}(?:(?P=mark)\d{3})*)"
    r"(?:(?!(?P=mark))[.,](?P<part>\d+))?"
)


def read_time(text: str) -> datetime:
    """Without an offset, it is in SECKILL_TIME_ZONE."""
    plain = unicodedata.normalize("NFKC", text).strip().upper()[:100]
    for pattern, replacement in _REWRITES:
        plain = re.sub(pattern, replacement, plain)
    unclear = ValidationError(_("Write the time year first, as in 2027-01-31 20:00."))
    try:
        time = _parse_time(plain, _ONE_GUESS, dayfirst=False)
        # Read again with every guess turned the other way, it must come out the same.
        other = _parse_time(plain, _ANOTHER_GUESS, dayfirst=not re.match(r"\d{4}", plain))
    except (ValueError, ArithmeticError) as error:
        raise unclear from error
    if time != other or str(time.year) not in plain:
        raise unclear
    return time if time.tzinfo else from_current_timezone(time)


def _parse_time(text: str, default: datetime, *, dayfirst: bool) -> datetime:
    def zone(name: str | None, offset_s: int | None) -> timezone | None:
        if name and offset_s is None:
            message = _("%s may be several time zones. Leave it out, or write one like +08:00.")
            raise ValidationError(message % name)
        return None if offset_s is None else timezone(timedelta(seconds=offset_s))

    return parser.parse(text, default=default, dayfirst=dayfirst, tzinfos=zone)


def read_number(text: str, *, decimal_commas: bool = False) -> Decimal:
    """`decimal_commas` says that the writer may use them, so that 1,234 has two readings."""
    plain = unicodedata.normalize("NFKC", text).strip("¥$€£元 \t")
    if re.fullmatch(r"\d(\.\d+)?[eE][+-]?\d\d?", plain):  # A spreadsheet's scientific format.
        plain = f"{Decimal(plain):.30f}"
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", plain):
        if decimal_commas:
            message = _("This may be thousands or decimals. Write it as 1234, or as 1.2340.")
            raise ValidationError(message)
        plain = plain.replace(",", "")
    found = _NUMBER.fullmatch(plain)
    if not (plain and found):
        raise ValidationError(_("Write a number from 0 up, such as 12 or 1299.50."))
    part = (found["part"] or "").rstrip("0")
    return Decimal(re.sub(r"\D", "", found["whole"] or "0") + "." + part)


def read_claim(text: str) -> dict[str, str]:
    name, _sign, value = text.replace("＝", "=").partition("=")
    if not (name.strip() and value.strip()):
        raise ValidationError(_("Write the claim's name and value, as in tier = gold."))
    return {"name": name.strip(), "value": value.strip()}


def write_claim(setting: object) -> str:
    return " = ".join(RequiredClaim.of(setting)) if setting else ""
