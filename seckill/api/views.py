"""What all of the API's Django views have in common."""

from typing import Any

from rest_framework.request import Request
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from seckill.api.filters import Filter
from seckill.http.ignored import HEADER, ignored_names


# It has no docstring, because OpenAPI would show that for every route without one of its own.
class ApiView(APIView):
    filters: dict[str, Filter] = {}
    read_filters: tuple[str, ...] = ()  # These two say what the request's handling has used.
    read_fields: dict[str, Any] = {}

    def valid(self, serializer: type[Serializer]) -> dict[str, Any]:
        sent = serializer(data=self.request.data)
        sent.is_valid(raise_exception=True)
        self.read_fields = sent.validated_data
        return sent.validated_data

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        self._body = request.body  # Once DRF has parsed it, it cannot be read again.
        super().initial(request, *args, **kwargs)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        if response.status_code < 400:
            query = request.META["QUERY_STRING"].encode("latin-1")
            if names := ignored_names(query, self.read_filters, self._body, self.read_fields):
                response[HEADER] = names
        return super().finalize_response(request, response, *args, **kwargs)
