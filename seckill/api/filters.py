"""These are django-filter's filters, made to read a value exactly as a body's field does."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import django_filters
from django import forms
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from seckill.api.fields import IdField, InstantField, WordField
from seckill.api.pagination import NewestFirst


class _QueryField(forms.Field):
    def __init__(self, read: Any, choices: object = None, **options: Any) -> None:
        super().__init__(**options)
        self._read = read

    def to_python(self, text: Any) -> Any:
        try:
            return self._read(text) if text and text.strip() else None
        except serializers.ValidationError as error:
            raise forms.ValidationError(list(map(str, error.detail))) from error


@extend_schema_field(str)
class TextFilter(django_filters.Filter):
    field_class = _QueryField

    def __init__(self, field_name: str | None = None, **options: Any) -> None:
        super().__init__(field_name, read=self.read, **options)

    def read(self, text: str) -> Any:
        field = serializers.CharField(trim_whitespace=self.lookup_expr == "iexact")
        return field.run_validation(text)


class OrderIdFilter(TextFilter):
    def read(self, text: str) -> int:
        return IdField().run_validation(text)


@extend_schema_field(int)
class IdFilter(OrderIdFilter):
    pass


class IdsFilter(OrderIdFilter):
    def read(self, text: str) -> Any:
        """The IDs are separated by commas or spaces."""
        ids = unicodedata.normalize("NFKC", text).replace(",", " ").split()
        if not 0 < len(ids) <= NewestFirst.page_size:
            raise serializers.ValidationError(f"Give 1 to {NewestFirst.page_size} IDs.")
        return list(map(super().read, ids))


@extend_schema_field(OpenApiTypes.DATETIME)
class TimeFilter(TextFilter):
    def read(self, text: str) -> Any:
        """The plus of an offset that was not escaped arrives as a space."""
        mended = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text)
        return InstantField().run_validation(mended)


class WordFilter(TextFilter):
    def __init__(self, words: Sequence[str], field_name: str | None = None, **options: Any) -> None:
        super().__init__(field_name, choices=[(word, word) for word in words], **options)

    def read(self, text: str) -> str:
        return WordField(self.extra["choices"]).run_validation(text)
