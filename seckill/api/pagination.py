"""Pages a list by its last row's ID, so that the millionth row is as quick as the first."""

from typing import Any

from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from inventory.common.errors import invalid
from inventory.common.ids import parse_id
from orders import outbox


class NewestFirst(CursorPagination):
    page_size = 100
    usual_order = "-pk"

    def get_ordering(self, request: Any, queryset: Any, view: Any) -> tuple[str, ...]:
        """A filter may choose another order, by a number that no two rows share."""
        return queryset.query.order_by or (self.usual_order,)

    def decode_cursor(self, request: Any) -> Cursor | None:
        text = request.query_params.get(self.cursor_query_param, "").strip()
        if text and not (text.isdecimal() and len(text) <= 30):
            raise invalid(self.cursor_query_param, "Take it from `next`.")
        return Cursor(0, False, int(text)) if text else None

    def encode_cursor(self, cursor: Cursor) -> str:
        return replace_query_param(
            str(self.base_url), self.cursor_query_param, str(cursor.position)
        )

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": "string", "nullable": True}}
        return {"type": "object", "required": list(properties), "properties": properties}


class SalePages(NewestFirst):
    page_size_query_param = "limit"
    page_size_query_description = "A page has at most 100."

    def get_page_size(self, request: Any) -> int:
        text = request.query_params.get("limit", "").strip()
        if text and not parse_id(text):
            raise invalid("limit", "It must be a whole number from 1.")
        return min(int(text), NewestFirst.page_size) if text else NewestFirst.page_size


class Feed(NewestFirst):
    """Pages the events oldest first, from after the last one that the shop has dealt with."""

    page_size = 500
    usual_order = "pk"
    cursor_query_param = "after"

    def paginate_queryset(self, queryset: Any, request: Any, view: Any = None) -> Any:
        page: Any = super().paginate_queryset(queryset, request, view)
        if self.has_next:
            return page
        outbox.unpack(at_least=self.page_size + 1)  # One more shows that there is a next page.
        return super().paginate_queryset(queryset, request, view)

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        """The document may only grow, so it still names `cursor`, which the feed refuses."""
        after = {"name": "after", "in": "query", "schema": {"type": "integer"}}
        cursor = {"name": "cursor", "in": "query", "schema": {"type": "string"}, "deprecated": True}
        return [after, cursor]
