"""Reads and writes a sale's slots as one cell: `2027-11-11 10:00-10:30 x5; 12:00-12:30`.

A date, or an offset such as UTC+8, holds until the next one. Whatever has two readings is refused.
"""

import contextlib
import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime, timedelta
from datetime import timezone as fixed_zone

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from inventory.common.spelling import PARTS_OF_DAY, read_time
from inventory.slots import MAX_SLOTS, Slot

_LONGEST_NIGHT = timedelta(hours=12)  # So 23:00-01:00 passes midnight, and 11:00-1:00 is refused.
_PART = "|".join(PARTS_OF_DAY)
_DATE = r"\d{1,4}\ ?[-/.年]\ ?\d\d?\ ?[-/.月]\ ?\d{1,4}(?!\d)(?:\ ?[日号])?"
_CLOCK = r"""\d\d?(?:
    :\d\d(?::\d\d(?:\.\d{1,6})?)?(?!\d)
    | \ ?[点时](?:[半整钟]|[一三]刻|\ ?\d\d?\ ?分|\d\d?(?![\d件个份台]))?
    | (?=\ ?[AP]M)
)"""
_COUNT = r"(?:\d{1,3}(?:,\d{3}){1,2}|\d{1,9})(?![\d:])"
_UNIT = r"(?:[件个份台]|UNITS?|PCS)"
_SLOT = re.compile(
    rf"""
    (?:(?P<date>{_DATE})[ ,:T]{{0,2}})?
    (?P<part>{_PART})?\ ?(?P<start>{_CLOCK})\ ?(?P<half>[AP]M)?
    \ ?(?:[-‐–—−~〜]{{1,2}}|到|至|TO)\ ?
    (?:(?P<end_date>{_DATE})[ T]?|(?P<next_day>次日)\ ?)?
    (?P<end_part>{_PART})?\ ?(?P<end>{_CLOCK})\ ?(?P<end_half>[AP]M)?
    \ ?(?P<zone>(?:UTC|GMT)(?:[+-]\d\d?(?::?\d\d)?)?|\+\d\d:?\d\d)?
    (?P<units>,?\ ?\(?(?:(?:[X×*]|限量)\ ?{_COUNT}(?:\ ?{_UNIT})?|{_COUNT}\ ?{_UNIT})\)?)?
    [ ;,、|/。]*
    """,
    re.VERBOSE,
)


def read_slots(text: str) -> list[Slot]:
    rest = " ".join(unicodedata.normalize("NFKC", text).upper().split())
    slots: list[Slot] = []
    date = zone = ""
    while rest:
        if len(slots) == MAX_SLOTS:
            raise ValidationError(_("A sale has at most %d slots.") % MAX_SLOTS)
        found = _SLOT.match(rest)
        try:
            if not found or not (date := found["date"] or date):
                raise ValidationError(
                    _("Write slots like 2027-11-11 10:00-10:30 x5; 12:00-12:30, the date first.")
                )
            if found["zone"] and slots and not zone:
                raise ValidationError(_("Write the time zone in the first slot too."))
            zone = found["zone"] or zone
            slot = _slot(found, date, zone)
            if slots and not found["date"] and slot.starts_at < slots[-1].starts_at:
                raise ValidationError(
                    _("It starts before the last one. Write its date, and use the 24-hour clock.")
                )
        except ValidationError as error:
            values = {"number": len(slots) + 1, "text": rest[:30], "fault": error.messages[0]}
            raise ValidationError(_('Slot %(number)d, at "%(text)s": %(fault)s') % values) from None
        slots.append(slot)
        rest = rest[found.end() :]
    return sorted(slots, key=lambda slot: slot.starts_at)


def _slot(found: re.Match[str], date: str, zone: str) -> Slot:
    def time(day: str, part: str | None, clock: str, half: str | None) -> datetime:
        return read_time(f"{day} {part or ''}{clock} {half or ''} {zone}")

    if bool(found["half"]) != bool(found["end_half"]) or (found["end_part"] and not found["part"]):
        raise ValidationError(_("Write both of its times on the 24-hour clock."))
    units = int(re.sub(r"\D", "", found["units"])) if found["units"] else None
    start = time(date, found["part"], found["start"], found["half"])
    end_clock = found["end_part"], found["end"], found["end_half"]
    if found["end_date"]:
        return Slot(start, time(found["end_date"], *end_clock), units)
    if found["part"] and not (found["end_part"] or found["next_day"]):
        with contextlib.suppress(ValidationError):  # 下午2点-3点 ends in the afternoon too.
            if start < (end := time(date, found["part"], found["end"], None)):
                return Slot(start, end, units)
    end = time(date, *end_clock)
    if found["next_day"] or end <= start:
        end = time(f"{time(date, None, '12:00', None) + timedelta(days=1):%Y-%m-%d}", *end_clock)
        if not found["next_day"] and end - start >= _LONGEST_NIGHT:
            raise ValidationError(_("A slot's end must come after its start."))
    return Slot(start, end, units)


def write_slots(slots: Sequence[Slot]) -> str:
    """Write local times with their offset, so that they also fit another installation."""
    texts, last_date, last_zone = [], None, None
    for slot in slots:
        start = timezone.localtime(slot.starts_at)
        zone = fixed_zone(start.utcoffset() or timedelta())
        end = slot.ends_at.astimezone(zone)
        text = f"{_written(start, start.date() != last_date)}-"
        text += _written(end, end.date() != start.date())
        if zone != last_zone:
            text += f" {zone}"
        texts.append(text if slot.units is None else f"{text} x{slot.units}")
        last_date, last_zone = start.date(), zone
    return "; ".join(texts)


def _written(time: datetime, with_date: bool) -> str:
    clock = time.time().isoformat("auto" if time.second or time.microsecond else "minutes")
    return f"{time.date()} {clock}" if with_date else clock
