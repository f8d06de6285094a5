"""Writes a slot as a calendar file with an alarm, by RFC 5545."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from urllib.parse import urlsplit

from django.utils import timezone

from inventory.models import Sale
from inventory.slots import Slot

ALARM_MINUTES = 5
MAX_LINE_BYTES = 75


def calendar_file(sale: Sale, number: int, slot: Slot, url: str) -> bytes:
    """The event is named by its slot's number, so a later file moves it and adds no second one."""
    title = _text(f"{sale.name} · {sale.campaign}")
    lines = [
        "BEGIN:VCALENDAR",
        "VERSION:2.0",
        "PRODID:-//Seckill//Reminder//EN",
        "BEGIN:VEVENT",
        f"UID:sale-{sale.pk}-slot-{number}@{urlsplit(url).hostname}",
        f"SEQUENCE:{sale.revision}",
        f"DTSTAMP:{_time(timezone.now())}",
        f"DTSTART:{_time(slot.starts_at)}",
        f"DTEND:{_time(slot.ends_at)}",
        "TRANSP:TRANSPARENT",  # A sale of some days must not mark its buyer as busy.
        f"SUMMARY:{title}",
        f"DESCRIPTION:{_text(url)}",  # Some calendars do not show the URL itself.
        f"URL:{url}",
        "BEGIN:VALARM",
        "ACTION:DISPLAY",
        f"DESCRIPTION:{title}",
        f"TRIGGER:-PT{ALARM_MINUTES}M",
        "END:VALARM",
        "END:VEVENT",
        "END:VCALENDAR",
    ]
    return b"".join(piece + b"\r\n" for line in lines for piece in _folded(line))


def _time(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y%m%dT%H%M%SZ")


def _text(text: str) -> str:
    escaped = r"\n".join(re.sub(r"[\\;,]", r"\\\g<0>", text).splitlines())
    return re.sub(r"[\x00-\x1f\x7f]", " ", escaped)


def _folded(line: str) -> Iterator[bytes]:
    """The limit counts bytes, and no character may be split."""
    piece = b""
    for character in map(str.encode, line):
        if len(piece + character) > MAX_LINE_BYTES:
            yield piece
            piece = b" "
        piece += character
    yield piece
