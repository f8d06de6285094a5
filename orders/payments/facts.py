"""Every provider's notification is read into a `Callback`, so later steps see only one form.

Senders spell the same fact in many ways: an amount as a number or as text, a time with an offset or
as Unix time. Each reader here accepts those spellings, and names the field that it cannot read.
"""

import contextlib
import hashlib
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.utils.dateparse import parse_datetime

from inventory.common.errors import invalid_fields
from inventory.common.ids import parse_id
from inventory.common.money import trimmed
from inventory.common.spelling import read_number
from inventory.common.text import is_storable
from inventory.models import MAX_NAME_LENGTH, clean_currency
from orders.models import PAID_DECIMALS, PAID_DIGITS, Dispute

SUCCEEDED, FAILED, PROCESSING, REFUNDED = "succeeded", "failed", "processing", "refunded"
REFUND_FAILED, DISPUTED, DISPUTE_CLOSED = "refund_failed", "disputed", "dispute_closed"
SENT_BY_SHOPS = (SUCCEEDED, FAILED, PROCESSING, REFUNDED, REFUND_FAILED, DISPUTED, DISPUTE_CLOSED)
# Only a provider says that money is reserved, or what the buyer was charged in their own currency.
RESERVED, CHARGED = "reserved", "charged"


class Callback(NamedTuple):
    kind: str
    payment_id: str = ""
    order_id: int = 0
    amount: Decimal | None = None
    currency: str = ""
    extra_amount: Decimal = Decimal(0)
    paid_at: datetime | None = None
    provider: str = ""  # The provider is empty for the shop's own callback.
    refund_id: str = ""
    may_be_rounded: bool = False  # This is set if the order ID came as a JSON number.
    discount_amount: Decimal = Decimal(0)
    dispute_id: str = ""
    outcome: str = ""
    occurred_at: datetime | None = None
    whole_amount: Decimal | None = None  # A refund may give the whole payment, in its `currency`.
    remote_id: str = ""  # The provider knows the checkout by this, if there is one.


class Refused(NamedTuple):
    """This well signed notification is of no use as it is, so it is kept for an operator."""

    provider: str
    reason: str
    content: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


News = Callback | Refused


def read_facts(kind: str, data: object) -> Callback:
    """Read a callback, or raise a Problem that names each missing or unreadable field."""
    if not isinstance(data, dict):
        raise invalid_fields({"data": {"non_field_errors": ["It must be a JSON object."]}})
    required, optional = _OF_KIND.get(kind, _OF_A_PAYMENT)
    facts, errors = {}, {}
    for name in (*required, *optional):
        try:
            if data.get(name) is not None:
                facts[name] = FIELDS[name](data[name])
            elif name in required:
                raise ValidationError("This field is required.")
        except ValidationError as error:
            errors[name] = error.messages
    is_of_a_refund = kind in (REFUNDED, REFUND_FAILED) and "amount" in facts
    if is_of_a_refund and facts.get("extra_amount", 0) > facts["amount"]:
        errors["extra_amount"] = ["It is a part of `amount`, so it cannot be more."]
    if errors:
        raise invalid_fields({"data": errors})
    return Callback(kind, **facts)


def _text(value: object) -> str:
    text = str(value).strip() if type(value) in (str, int, float, Decimal) else ""
    if not (0 < len(text) <= MAX_NAME_LENGTH and is_storable(text)):
        raise ValidationError(f"It must be text of 1 to {MAX_NAME_LENGTH} characters.")
    return text


def _order_id(value: object) -> int:
    number = parse_id(_text(value))
    if number is None:
        raise ValidationError("This is not an ID.")
    return number


def _amount(value: object) -> Decimal:
    """An amount may have marks between its thousands, a decimal comma, or a float's noise."""
    try:
        amount = Decimal(_text(value))
    except ArithmeticError:
        amount = read_number(_text(value))
    if not (amount.is_finite() and 0 <= amount <= _LARGEST_AMOUNT):
        raise ValidationError(f"It must be a number from 0 to {_LARGEST_AMOUNT}.")
    return trimmed(round(amount, PAID_DECIMALS))


def _outcome(value: object) -> str:
    word = unicodedata.normalize("NFKC", _text(value)).lower()
    if word not in (Dispute.WON, Dispute.LOST):
        raise ValidationError("It must be won or lost.")
    return word


def _time(value: object) -> datetime | None:
    """A time that cannot be read is left out, since the money matters more."""
    text = unicodedata.normalize("NFKC", str(value)).strip().upper()
    with contextlib.suppress(ValueError, OverflowError, OSError):
        if type(value) in (int, float) or text.isdecimal():
            seconds = float(text)
            return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
        if (time := parse_datetime(text)) and time.tzinfo:
            return time.astimezone(UTC)
    return None


_LARGEST_AMOUNT = 10 ** (PAID_DIGITS - PAID_DECIMALS) - 1
FIELDS: dict[str, Callable[[Any], Any]] = {
    "payment_id": _text,
    "order_id": _order_id,
    "amount": _amount,
    "currency": lambda value: clean_currency(_text(value)),
    "extra_amount": _amount,
    "discount_amount": _amount,
    "paid_at": _time,
    "refund_id": _text,
    "dispute_id": _text,
    "outcome": _outcome,
    "occurred_at": _time,
}
# Each kind of callback has the fields that it requires, and those that it may have.
_OF_A_PAYMENT = (
    ("payment_id", "order_id", "amount", "currency"),
    ("extra_amount", "discount_amount", "paid_at"),
)
_OF_LATER_NEWS = ("amount", "currency", "occurred_at")
_OF_KIND = {
    PROCESSING: (("order_id",), ()),
    REFUNDED: (("payment_id",), ("refund_id", "extra_amount", *_OF_LATER_NEWS)),
    REFUND_FAILED: (("payment_id",), ("refund_id", "extra_amount", *_OF_LATER_NEWS)),
    DISPUTED: (("payment_id",), ("dispute_id", *_OF_LATER_NEWS)),
    DISPUTE_CLOSED: (("payment_id", "outcome"), ("dispute_id", *_OF_LATER_NEWS)),
}
