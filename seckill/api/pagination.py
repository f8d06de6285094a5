"""Pages a list by its last row's ID, so that the millionth row is as quick as the first."""

from typing import Any

from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from inventory.common.errors import invalid
from inventory.common.ids import parse_id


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
