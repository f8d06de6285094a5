"""Defines serializer fields that accept values as people write them, and refuse doubtful ones."""

import contextlib
import unicodedata
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any

from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from inventory.common.ids import parse_id
from inventory.common.money import MAX_DECIMALS, format_amount, trimmed
from inventory.common.names import unknown_names
from inventory.models import clean_currency


@extend_schema_field({"type": "string", "format": "decimal"})
class PriceField(serializers.DecimalField):
    """Reads the price of a sale or a variant, and shows it with its currency's decimals."""

    def __init__(self, **kwargs: Any) -> None:
        digits = 10 + MAX_DECIMALS
        super().__init__(digits, MAX_DECIMALS, min_value=Decimal(0), required=False, **kwargs)

    def validate_precision(self, value: Decimal) -> Decimal:
        """Zeros past the last place change nothing, so they are no error."""
        with contextlib.suppress(InvalidOperation):
            value = trimmed(value)
        return super().validate_precision(value)

    def quantize(self, value: Decimal) -> Decimal:
        return value

    def to_representation(self, value: Any) -> Any:
        return value

    def get_attribute(self, instance: Any) -> Any:
        price, sale = super().get_attribute(instance), getattr(instance, "sale", instance)
        return None if price is None else format_amount(price, sale.currency)


class CurrencyField(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        return clean_currency(super().to_internal_value(data))


class InstantField(serializers.DateTimeField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(default_timezone=UTC, **kwargs)

    def to_internal_value(self, value: Any) -> datetime:
        if isinstance(value, str):
            value = unicodedata.normalize("NFKC", value).strip().upper()
        return super().to_internal_value(value)

    def enforce_timezone(self, value: datetime) -> datetime:
        if timezone.is_naive(value):
            raise serializers.ValidationError("Give the time's offset, such as Z or +08:00.")
        return super().enforce_timezone(value)


class WordField(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        word = unicodedata.normalize("NFKC", str(data)).strip().lower()
        if word not in self.choices:
            raise serializers.ValidationError(f"Use one of {', '.join(self.choices)}.")
        return word


class IdField(serializers.CharField):
    def to_internal_value(self, data: Any) -> Any:
        number = parse_id(super().to_internal_value(data))
        if number is None:
            raise serializers.ValidationError("This is not an ID.")
        return number


# This class has no docstring, because OpenAPI would show it for every body without its own.
class StrictSerializer(serializers.Serializer):
    def to_internal_value(self, data: Any) -> Any:
        """Refuses unknown fields. One that is read-only may come back, and changes nothing."""
        if isinstance(data, dict) and (errors := unknown_names(data, self.fields)):
            raise serializers.ValidationError(errors)
        return super().to_internal_value(data)
