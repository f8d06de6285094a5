"""Reads an address as people type or paste it. No message repeats any part of it."""

import re
import unicodedata
from collections.abc import Mapping

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from orders.models.orders import ADDRESS_PARTS
from seckill.features.addresses import countries

MAX_LENGTH = 200
_ALWAYS_NEEDED = ("name", "phone", "country", "line1")
# These come along unseen when text is copied. The two joiners stay, since some scripts need them.
_UNSEEN = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
)
_DASH = re.compile("[\u2010-\u2015\u2212\u30fc]")
_PHONE = re.compile(r"(\+?[0-9]{5,17})(?:(?:x|ext|转|,|#)([0-9]{1,8}))?")


def clean_address(sent: Mapping[str, str | None]) -> dict[str, str]:
    """Returns every part, or raises a ValidationError that names those that are wrong."""
    address, errors = {}, {}
    for part in ADDRESS_PARTS:
        text = " ".join(_UNSEEN.sub("", sent.get(part) or "").split())
        try:
            address[part] = _READERS.get(part, _text)(text) if text else ""
        except ValidationError as error:
            errors[part] = error
    for part, text in address.items():
        is_needed_there = address.get("country") in countries.NEEDED_IN.get(part, ())
        if not text and (part in _ALWAYS_NEEDED or is_needed_there):
            errors[part] = ValidationError(_("A parcel needs this."))
    if errors:
        raise ValidationError(errors)
    return address


def _text(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _in_ascii(text: str) -> str:
    plain = _DASH.sub("-", unicodedata.normalize("NFKC", text))
    return re.sub(r"\d", lambda digit: str(int(digit[0])), plain)


def _phone(text: str) -> str:
    """The 0 of +44 (0)20 is not dialled after a country's code."""
    text = _in_ascii(text).lower()
    if "+" in text:
        text = text.replace("(0)", "")
    if not (found := _PHONE.fullmatch(re.sub(r"[ ()./-]", "", text))):
        raise ValidationError(_("Give one phone number in digits, such as +86 138 0013 8000."))
    return "x".join(filter(None, found.groups()))


def _country(text: str) -> str:
    if not (code := countries.code_of(text)):
        raise ValidationError(_("Give the country's code of two letters, such as CN or US."))
    return code


def _postal_code(text: str) -> str:
    text = _in_ascii(text).upper().lstrip("〒 ")
    if not re.fullmatch(r"[A-Z0-9][A-Z0-9 .-]{0,15}", text):
        raise ValidationError(_("A postal code has up to 16 letters and digits."))
    return text


_READERS = {"phone": _phone, "country": _country, "postal_code": _postal_code}
