"""While mail is on, an entry keeps the address and the language in which to write to its buyer."""

from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from seckill.auth.tokens import fields_of
from seckill.gate.pages import language_of
from seckill.http.messages import Request

MAX_ADDRESS_LENGTH = 254


def contact_of(request: Request) -> dict[str, str]:
    """Return those fields of an entry, from a request whose token has been verified."""
    if not settings.EMAIL_URL:
        return {}
    email = _address(fields_of(request.authorization))
    return {"email": email, "language": language_of(request) if email else ""}


def _address(token: dict[str, Any]) -> str:
    address = str(token.get("email")).strip()
    is_unverified = str(token.get("email_verified")).lower() in ("false", "0")
    if is_unverified or len(address) > MAX_ADDRESS_LENGTH or not address.isprintable():
        return ""
    try:
        validate_email(address)
    except ValidationError:
        return ""
    return address
