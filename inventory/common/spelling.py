"""This module reads times and numbers as operators write them, in a form or a cell.

People spell one value in many ways, and each reader accepts the common ones. No reader guesses.
When text could mean two things, the reader raises a ValidationError that names both.
"""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

from dateutil import parser
from django.core.exceptions import ValidationError
from django.utils.timezone import get_current_timezone
from django.utils.translation import gettext as _

_MAX_TIME_LENGTH = 100
_REWRITES = (
    (r"(\d+)\s*年\s*(\d+)\s*月\s*(\d+)\s*[日号]", r"\1-\2-\3 "),
    (r"点半", "点30"),
    (r"点一刻", "点15"),
    (r"点三刻", "点45"),
    (r"(\d+)\s*[点时][整钟]?(?:\s*(\d+)\s*分?)?(?:\s*(\d+)\s*秒)?", r"\1:0\2:0\3"),
    (r":0(\d\d)", r":\1"),
    (r"^(\d\d?)\.(\d\d?)\.(\d{4})", r"\3-\2-\1"),  # With dots, the day always comes first.
    (r"(?:UTC|GMT)(?=[+-])", ""),  # dateutil would read UTC+8 as eight hours behind.
)
_NIGHT = ("晚上", "晚间", "晚", "夜里", "深夜", "半夜", "午夜")
# Each Chinese part of the day lists the hours that it may mean, counted from the date's start. So
# 晚上12点 is hour 24. A part that lists two hours with one place on the dial has two readings.
PARTS_OF_DAY = {
    "凌晨": (*range(7), 24),
    **dict.fromkeys(("早上", "早晨", "上午", "早"), range(13)),
    "中午": range(11, 15),
    "下午": range(12, 24),
    "傍晚": range(16, 21),
    **dict.fromkeys(_NIGHT, (*range(1, 5), *range(17, 29))),
}
_HOUR = re.compile(rf"(?:(?P<part>{'|'.join(PARTS_OF_DAY)})\s*)?(?P<hour>\d+)(?=:)")
_CLOCK = re.compile(r"(?<![\d:+-])\d+:\d")  # An offset has a sign, so it does not match.
_SPAN = re.compile(r"(?P<start>.*\s(?P<first>\d\d?):\d\d)\s*-\s*(?P<end>(?P<last>\d\d?):\d\d)")
_ONE_GUESS, _ANOTHER_GUESS = map(datetime.fromisoformat, ("0004-01-01", "0008-03-02"))

_NUMBER = re.compile(
    r"(?P<whole>\d*|[1-9]\d{0,2}(?P<mark>[ ,.'’])\d{3}(?:(?P=mark)\d{3})*)"
    r"(?:(?!(?P=mark))[.,](?P<part>\d+))?"
)
_THOUSANDS_OR_DECIMALS = re.compile(r"([1-9]\d{0,2})([.,])(\d{3})")
_SIGNS_OF_A_MARK = {
    ".": re.compile(r"\.(\d\d?|\d{4,})(?!\d)|[$£¥￥元]"),
    ",": re.compile(r",(\d\d?|\d{4,})(?!\d)"),
}
_DOLLARS = "AU|BB|BM|BN|BS|BZ|CA|FJ|GY|HK|JM|KY|LR|NA|NZ|SB|SG|SR|TT|TW|US|XC"
_CURRENCIES_BY_SIGN = {
    "$": re.compile(f"({_DOLLARS})D|ARS|BRL|CLP|COP|CUP|CVE|DOP|MOP|MXN|NIO|TOP|UYU|WST"),
    "€": re.compile("EUR"),
    "£": re.compile("(GB|EG|FK|GI|LB|SH|SS|SY)P"),
    "¥": re.compile("CN[YH]|RMB|JPY"),
    "元": re.compile("CN[YH]|RMB|HKD|MOP|SGD|TWD"),
}


def read_time(text: str, *, is_an_end: bool = False) -> datetime:
    """Read a date and a time, which are in SECKILL_TIME_ZONE unless they have an offset.

    A date alone means the start of that day. As an end, it means the end of that day.
    """
    if len(text) > _MAX_TIME_LENGTH:
        raise _no_time()
    plain = unicodedata.normalize("NFKC", text).strip().upper()
    if (span := _SPAN.fullmatch(plain)) and int(span["first"]) < int(span["last"]):
        message = _("This may last until %(end)s, or be at UTC-%(end)s. Write one time.")
        raise ValidationError(message % {"end": span["end"]})
    for pattern, replacement in _REWRITES:
        plain = re.sub(pattern, replacement, plain)
    if len(_CLOCK.findall(plain)) > 1:
        raise _no_time()  # dateutil would keep only the last of several times.
    try:
        readings = [
            time + timedelta(days=days_later)
            for spelling, days_later in _on_the_24_hour_clock(plain)
            for time in _dates(spelling)
        ]
    except (ValueError, ArithmeticError) as error:
        raise _no_time() from error
    if len(readings) > 1:
        message = _("This may be %s or %s. Write the time year first, on the 24-hour clock.")
        raise ValidationError(message % tuple(f"{time:%Y-%m-%d %H:%M}" for time in readings[:2]))
    time = readings[0]
    if is_an_end and _has_no_clock(plain) and time.date() < date.max:
        time += timedelta(days=1)
    return time if time.tzinfo else _in_local_zone(time)


def _has_no_clock(text: str) -> bool:
    if _HOUR.search(text):
        return False
    guesses = _ONE_GUESS, _ONE_GUESS.replace(hour=1)
    return len({_parse_time(text, guess, dayfirst=False) for guess in guesses}) > 1


def _no_time() -> ValidationError:
    return ValidationError(
        _("This cannot be read as a date and a time. Write it year first: 2027-01-31 20:00.")
    )


def _on_the_24_hour_clock(text: str) -> list[tuple[str, int]]:
    """Respell the text for each hour that it may mean, with the days to add to its date."""
    found = _HOUR.search(text)
    if not found or not (found["part"] or found["hour"] == "24"):
        return [(text, 0)]
    written, possible = int(found["hour"]), PARTS_OF_DAY.get(found["part"], [24])
    hours = [hour for hour in possible if written in (hour, hour % 12 or 12)]
    if written == 0 and found["part"] in _NIGHT:
        hours = [0, 24]
    if not hours:
        raise _no_time()
    before, after = text[: found.start()], text[found.end() :]
    return [(f"{before} {hour % 24:02}{after}", hour // 24) for hour in hours]


def _dates(text: str) -> list[datetime]:
    """Read the text with the month first and with the day first, and return what differs."""
    time = _parse_time(text, _ONE_GUESS, dayfirst=False)
    if time != _parse_time(text, _ANOTHER_GUESS, dayfirst=False) or str(time.year) not in text:
        raise _no_time()  # The text lacks a part of the date, which dateutil has filled in.
    if year_first := re.match(r"\d{4}(?:[-/.](\d+))?", text):
        if int(year_first[1] or time.month) != time.month:
            raise _no_time()  # dateutil has swapped an impossible month with the day.
        return [time]
    return sorted({time, _parse_time(text, _ONE_GUESS, dayfirst=True)})


def _parse_time(text: str, default: datetime, *, dayfirst: bool) -> datetime:
    def zone(name: str | None, offset_s: int | None) -> timezone | None:
        if name and offset_s is None:
            message = _("%s may be several time zones. Leave it out, or write one like +08:00.")
            raise ValidationError(message % name)
        return None if offset_s is None else timezone(timedelta(seconds=offset_s))

    time = parser.parse(text, default=default, dayfirst=dayfirst, tzinfos=zone)
    if abs(time.utcoffset() or timedelta()) > timedelta(hours=14):
        raise _no_time()  # No zone is that far from UTC, so the "offset" is a second time.
    return time


def _in_local_zone(time: datetime) -> datetime:
    one, other = (time.replace(tzinfo=get_current_timezone(), fold=fold) for fold in (0, 1))
    if one.utcoffset() != other.utcoffset():
        message = _("The clocks change then, so this may be %s or %s. Write one of the two.")
        raise ValidationError(
            message % (one.isoformat(" ", "minutes"), other.isoformat(" ", "minutes"))
        )
    return one


def require_sign_of(currency: str, text: str) -> None:
    """Refuse a price whose sign is another currency's. Without a currency, any sign will do."""
    for sign in _CURRENCIES_BY_SIGN.keys() & set(unicodedata.normalize("NFKC", text)):
        if currency and not _CURRENCIES_BY_SIGN[sign].fullmatch(currency):
            message = _("This price is in %(sign)s, but the sale is in %(currency)s.")
            raise ValidationError(message % {"sign": sign, "currency": currency})


def read_number(text: str, *, decimals: int = 2, decimal_commas: bool = True) -> Decimal:
    """Read a number from 0 up, with or without a currency sign and marks between its thousands.

    Text such as 1.200 or 1,200 has two readings, unless the caller knows more: how many `decimals`
    such a number has, or that its writer uses no `decimal_commas`.
    """
    plain = unicodedata.normalize("NFKC", text).strip("¥$€£元 \t")
    if re.fullmatch(r"\d(\.\d+)?[eE][+-]?\d\d?", plain):  # Spreadsheets write numbers like 1E+3.
        plain = f"{Decimal(plain):.30f}"
    if found := _THOUSANDS_OR_DECIMALS.fullmatch(plain):
        whole, mark, part = found.groups()
        large, small = Decimal(whole + part), Decimal(f"{whole}.{part.rstrip('0')}")
        if mark == "." and decimals >= 3:
            return small
        if mark == "," and (not decimal_commas or (decimals == 0 and small % 1)):
            return large
        message = _("This may be %(large)s or %(small)s. Write it as one of the two.")
        clear = f"{small:.4f}" if str(small) == f"{small:.3f}" else small
        raise ValidationError(message % {"large": large, "small": clear})
    found = _NUMBER.fullmatch(plain)
    if not (plain and found):
        raise ValidationError(_("Write a number from 0 up, such as 12 or 1299.50."))
    part = (found["part"] or "").rstrip("0")
    return Decimal(re.sub(r"\D", "", found["whole"] or "0") + "." + part)


def decimal_marks(numbers: Iterable[str]) -> set[str]:
    """Find the decimal marks that these numbers show beyond doubt, as 9,90 and $5 do."""
    text = "\n".join(numbers)
    return {mark for mark, sign in _SIGNS_OF_A_MARK.items() if sign.search(text)}
