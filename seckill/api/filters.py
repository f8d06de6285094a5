"""Filters the API's lists by query parameters.

A view names its own in `filters`, and that one table both validates a request and describes the
parameters in OpenAPI.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rest_framework import serializers
from rest_framework.filters import BaseFilterBackend

from inventory.common.slips import slips
from seckill.api.fields import IdField, InstantField, WordField

Apply = Callable[[Any, Any], Any]


class Filter(NamedTuple):
    field: serializers.Field
    schema: dict[str, Any]
    apply: Apply | None  # Without a function, the column of the filter's name must match.


class _QueryTime(InstantField):
    def to_internal_value(self, value: Any) -> Any:
        """The plus of an offset that was not escaped arrives as a space."""
        return super().to_internal_value(
            re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", value)
        )


class _IdList(serializers.ListField):
    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(
            unicodedata.normalize("NFKC", data).replace(",", " ").split()
        )


def by_id(apply: Apply | None = None, *, json_type: str = "integer") -> Filter:
    return Filter(IdField(), {"type": json_type}, apply)


def by_ids(most: int) -> Filter:
    """The IDs are separated by commas or spaces."""
    return Filter(
        _IdList(child=IdField(), max_length=most),
        {"type": "string"},
        lambda rows, ids: rows.filter(pk__in=ids),
    )


def by_text(apply: Apply | None = None) -> Filter:
    return Filter(serializers.CharField(trim_whitespace=False), {"type": "string"}, apply)


def by_time(lookup: str) -> Filter:
    schema = {"type": "string", "format": "date-time"}
    return Filter(_QueryTime(), schema, lambda rows, time: rows.filter(**{lookup: time}))


def by_word(words: Sequence[str], apply: Apply | None = None) -> Filter:
    return Filter(WordField(words), {"type": "string", "enum": list(words)}, apply)


class NamedFilters(BaseFilterBackend):
    def filter_queryset(self, request: Any, queryset: Any, view: Any) -> Any:
        errors: dict[str, Any] = slips(
            request.query_params,
            [*view.filters, "cursor", *getattr(getattr(view, "paginator", None), "parameters", ())],
        )
        view.read_filters = tuple(view.filters)
        for name, (field, _, apply) in view.filters.items():
            if (text := request.query_params.get(name, "")).strip():
                try:
                    value = field.run_validation(text)
                except serializers.ValidationError as error:
                    errors[name] = error.detail
                else:
                    queryset = apply(queryset, value) if apply else queryset.filter(**{name: value})
        if errors:
            raise serializers.ValidationError(errors)
        return queryset

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        return [
            {"name": name, "in": "query", "schema": each.schema}
            for name, each in view.filters.items()
        ]
