"""Currencies differ in their number of decimals, so every amount is checked and shown here."""

import functools
from decimal import Decimal
from typing import Any

from django.db import models
from iso4217 import Currency

MAX_DECIMALS = 4  # No currency has more decimals than this.
_ALIASES = {"RMB": "CNY"}
_CODES = {currency.value for currency in Currency}


class AmountField(models.DecimalField):
    """This column has no fixed scale, since changing one would rewrite its table under a lock."""

    def db_type(self, connection: Any) -> str:
        return "numeric"


def iso_code(currency: str) -> str:
    return _ALIASES.get(currency, currency)


def same_currency(one: str, other: str) -> bool:
    return iso_code(one) == iso_code(other)


def spellings_of(currency: str) -> tuple[str, ...]:
    code = iso_code(currency)
    return code, *(alias for alias in _ALIASES if iso_code(alias) == code)


def is_currency(code: str) -> bool:
    return iso_code(code) in _CODES


@functools.cache
def decimals_of(currency: str) -> int:
    """Return the currency's decimals by ISO 4217, or 2 where the standard gives none."""
    try:
        decimals = Currency(currency).exponent
    except ValueError:
        return 2
    return 2 if decimals is None else decimals


def fits(amount: Decimal, currency: str) -> bool:
    return amount == round(amount, decimals_of(currency))


def format_amount(amount: Decimal, currency: str) -> str:
    """Write the currency's decimals. An amount that has more keeps them, and at least two."""
    rounded = round(amount, decimals_of(currency))
    return f"{rounded if rounded == amount else trimmed(amount):f}"


def with_currency(amount: Decimal, currency: str) -> str:
    return f"{format_amount(amount, currency)} {currency}"


def trimmed(amount: Decimal) -> Decimal:
    """Drop the trailing zeros past the second decimal."""
    cents = round(amount, 2)
    return cents if cents == amount else amount.normalize()
