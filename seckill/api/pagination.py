"""Pages a list by its last row's ID, so that the millionth row is as quick as the first."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import Q
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from inventory.common.errors import invalid
from inventory.common.ids import parse_id

_EPOCH, _TICK = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)


class NewestFirst(CursorPagination):
    ordering = "-pk"
    page_size = 100

    def paginate_queryset(self, queryset: Any, request: Any, view: Any = None) -> Any:
        view.read_filters += ("cursor",)
        return super().paginate_queryset(queryset, request, view)

    def decode_cursor(self, request: Any) -> Cursor | None:
        text = request.query_params.get("cursor")
        if text and parse_id(text) is None:
            raise invalid("cursor", "This is not an ID.")
        return Cursor(0, False, parse_id(text)) if text else None

    def encode_cursor(self, cursor: Cursor) -> str:
        return replace_query_param(str(self.base_url), "cursor", str(cursor.position))

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": "string", "nullable": True}}
        return {"type": "object", "required": list(properties), "properties": properties}


class SalePages(NewestFirst):
    """Sales can also be listed by their start. A cursor then has the last one's start and ID."""

    page_size: int
    parameters: dict[str, Any] = {
        "ordering": {"type": "string", "enum": ["starts_at", "-starts_at"]},
        "limit": {"type": "integer", "minimum": 1, "description": "A page has at most 100."},
    }

    def paginate_queryset(self, queryset: Any, request: Any, view: Any = None) -> Any:
        view.read_filters += ("limit",)
        if text := request.query_params.get("limit", "").strip():
            if not (limit := parse_id(text)):
                raise invalid("limit", "It must be a whole number from 1.")
            self.page_size = min(limit, NewestFirst.page_size)
        ordering = request.query_params.get("ordering", "").strip().lower()
        self._by_start: list[Any] | None = None
        if ordering not in self.parameters["ordering"]["enum"]:  # Seckill-Ignored names any other.
            return super().paginate_queryset(queryset, request, view)
        view.read_filters += ("ordering", "cursor")
        self.base_url, is_rising = request.build_absolute_uri(), ordering == "starts_at"
        if cursor := request.query_params.get("cursor"):
            queryset = queryset.filter(_beyond(cursor, "gt" if is_rising else "lt"))
        ordered = queryset.order_by(ordering, "pk" if is_rising else "-pk")
        self._by_start = list(ordered[: self.page_size + 1])
        return self._by_start[: self.page_size]

    def get_next_link(self) -> str | None:
        if self._by_start is None:
            return super().get_next_link()
        if len(self._by_start) <= self.page_size:
            return None
        last = self._by_start[-2]
        cursor = f"{(last.starts_at - _EPOCH) // _TICK}_{last.pk}"
        return replace_query_param(str(self.base_url), "cursor", cursor)

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        own = [
            {"name": name, "in": "query", "schema": each} for name, each in self.parameters.items()
        ]
        return [*super().get_schema_operation_parameters(view), *own]


def _beyond(cursor: str, side: str) -> Q:
    if not (found := re.fullmatch("([0-9]{1,17})_([0-9]{1,9})", cursor)):
        raise invalid("cursor", "Take it from `next` of a list with the same ordering.")
    start = _EPOCH + int(found[1]) * _TICK
    return Q(**{f"starts_at__{side}": start}) | Q(starts_at=start, **{f"pk__{side}": found[2]})
