from typing import Any

from rest_framework.pagination import BasePagination
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from seckill.api.fields import parse_id

PAGE_SIZE = 100


class NewestFirst(BasePagination):
    """Cursor pages on the primary key: as quick at the millionth row as at the first."""

    def paginate_queryset(self, queryset: Any, request: Any, view: Any = None) -> list[Any]:
        if cursor := request.query_params.get("cursor"):
            queryset = queryset.filter(pk__lt=parse_id(cursor, "cursor"))
        rows = list(queryset.order_by("-pk")[: PAGE_SIZE + 1])
        self._next = None
        if len(rows) > PAGE_SIZE:
            last = rows[PAGE_SIZE - 1].pk
            self._next = replace_query_param(request.build_absolute_uri(), "cursor", last)
        return rows[:PAGE_SIZE]

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self._next})

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": "string", "nullable": True}}
        return {"type": "object", "required": list(properties), "properties": properties}

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        return [{"name": "cursor", "in": "query", "required": False, "schema": {"type": "string"}}]
