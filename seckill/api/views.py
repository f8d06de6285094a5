"""Gives the API's views their two bases: one for all, and one for the operators'."""

from collections.abc import Callable
from typing import Any

from rest_framework import viewsets
from rest_framework.authentication import TokenAuthentication
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from inventory.common.errors import invalid, invalid_fields
from inventory.common.ids import ID_PATTERN
from inventory.common.names import unknown_names
from inventory.idempotency import request_fingerprint
from seckill.api.access import OperatorPermission
from seckill.api.fields import StrictSerializer
from seckill.api.pagination import NewestFirst
from seckill.console.history import log_action
from seckill.middleware.idempotency import scoped_key
from seckill.middleware.ratelimit import rate_limit
from seckill.operating import used_keys


# These classes have no docstring, because OpenAPI would show it for every route without its own.
class ApiView(APIView):
    # These actions take an Idempotency-Key even while Redis is down. A repeat of one changes
    # nothing, or PostgreSQL keeps its key.
    safe_to_repeat: tuple[str, ...] = ()

    def valid(self, serializer: type[Serializer]) -> dict[str, Any]:
        sent = serializer(data=self.request.data)
        sent.is_valid(raise_exception=True)
        return sent.validated_data

    def require_no_fields(self) -> None:
        self.valid(StrictSerializer)

    def once(self, work: Callable[[], object]) -> None:
        """Does work that must not be repeated, unless PostgreSQL knows the request's key."""
        key = scoped_key(self.request)
        used_keys.once(key, key and request_fingerprint(self.request), work)


@rate_limit("200/s")
class OperatorView(ApiView, viewsets.GenericViewSet):
    authentication_classes = [TokenAuthentication]
    permission_classes = [OperatorPermission]
    lookup_value_regex = ID_PATTERN
    filterset_class: Any = None
    pagination_class: Any = NewestFirst
    # A view names here each action that has a permission of its own.
    codenames: dict[str, str] = {}

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """A filter that was ignored would return every row, to a script that may act on them."""
        super().initial(request, *args, **kwargs)
        filters, paging = [], []
        if self.action == "list":
            filters = list(self.filterset_class.base_filters) if self.filterset_class else []
            paging = [self.pagination_class.cursor_query_param]
        if errors := unknown_names(request.query_params, filters + paging):
            raise invalid_fields(errors)
        for name, values in request.query_params.lists():
            if len(set(values)) > 1:
                raise invalid(name, "Give it only once.")
            if name in filters and not values[0].strip():
                raise invalid(name, "Give it a value, or leave it out.")
        if request.method in ("GET", "DELETE"):
            self.require_no_fields()

    def done(self, changed: Any, text: Any, **values: object) -> Response:
        log_action(self.request.user, changed, text, **values)
        return Response(self.get_serializer(changed).data)


def urls_of(views: dict[str, Any]) -> list[Any]:
    """Routes each viewset at its path below /api/v1/."""
    router = SimpleRouter(trailing_slash=False)
    for path, view in views.items():
        router.register(path, view, view.__name__)
    return router.urls
