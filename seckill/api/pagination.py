from typing import Any

from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from seckill.api.fields import required_id


class NewestFirst(CursorPagination):
    """As quick at the millionth row as at the first. The cursor is the last row's ID."""

    ordering = "-pk"
    page_size = 100

    def decode_cursor(self, request: Any) -> Cursor | None:
        text = request.query_params.get("cursor")
        return Cursor(0, False, required_id(text, "cursor")) if text else None

    def encode_cursor(self, cursor: Cursor) -> str:
        return replace_query_param(str(self.base_url), "cursor", str(cursor.position))

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": "string", "nullable": True}}
        return {"type": "object", "required": list(properties), "properties": properties}
