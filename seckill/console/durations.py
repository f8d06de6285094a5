"""Reads a length of time as operators type it. A number without a unit is refused, not guessed."""

import re
import unicodedata
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from inventory.common.spelling import read_number

_UNITS = {
    1: "s sec secs second seconds 秒 秒钟",
    60: "m min mins minute minutes 分 分钟",
    900: "刻 刻钟",
    3600: "h hr hrs hour hours 时 小时 钟头",
    86400: "d day days 天 日",
    604800: "w week weeks 周 星期",
}
_SECONDS = {name: seconds for seconds, names in _UNITS.items() for name in names.split()}
# Each digit gets a space before it, so that 两三天 (two or three days) does not become 23.
_DIGITS = {ord(word): f" {n}" for word, n in zip("一二两三四五六七八九", "1223456789", strict=True)}
_REWRITES = (
    (r"^\+|\band\b|,(?!\d)|\.$|零", " "),
    (r"\bhalf an?\b", "0.5"),
    (r"\b(an?|one)\b", "1"),
    (r"(\d?)十 ?(\d?)", lambda found: f"{found[1] or 1}{found[2] or 0}"),
    (r"(\d)个半", r"\1.5"),
    (r"(?<![\d.,])(\d+)(天|小时|分钟|分)半", r"\1.5\2"),
    (r"^\s*半", "0.5"),
    (r"个", ""),
)
_PART = re.compile(r"\s*(\d+(?:[.,]\d+)?)\s*([^\d\s]+)\s*")


def read_seconds(text: str) -> int:
    plain = unicodedata.normalize("NFKC", text).strip().lower().translate(_DIGITS)
    for pattern, replacement in _REWRITES:
        plain = re.sub(pattern, replacement, plain)
    parts = _PART.findall(plain)
    if not parts or _PART.sub("", plain) or any(unit not in _SECONDS for _number, unit in parts):
        raise ValidationError(_("Write each number with its unit, such as 30 min or 1 h 30 min."))
    return round(sum((read_number(number) * _SECONDS[unit] for number, unit in parts), Decimal()))
