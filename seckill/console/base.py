from collections.abc import Iterator
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, StreamingHttpResponse
from redis import RedisError

from inventory.common.errors import Problem
from seckill.console.editing import CarefulAdmin
from seckill.console.refusals import in_plain_words


def download(name: str, lines: Iterator[str]) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        lines,
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


class RecordAdmin(admin.ModelAdmin):
    """A long list of rows that only the services write."""

    ordering = ["-pk"]
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
    sortable_by = ()

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_act_permission(self, request: HttpRequest) -> bool:
        """For actions: the model's change permission, although no form may edit these rows."""
        return super().has_change_permission(request)


class ServiceAdmin(CarefulAdmin):
    """Saves through a service, which may still refuse what a valid form asked a moment ago."""

    actions: Any = None

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._showing_refusals(super().changeform_view, request, *args, **kwargs)

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._showing_refusals(super().delete_view, request, *args, **kwargs)

    def _showing_refusals(self, view: Any, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            return view(request, *args, **kwargs)
        except (Problem, RedisError, ValidationError) as error:
            messages.error(request, in_plain_words(error))
            return HttpResponseRedirect(request.get_full_path())
