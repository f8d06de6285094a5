"""Provides what the admin's lists and forms share.

Rows that only the services write get a `RecordAdmin`. Rows that an operator edits get a
`ServiceAdmin`, whose subclasses call a service in place of the model's own save and delete.
"""

import re
from collections.abc import Iterator
from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, StreamingHttpResponse
from django.shortcuts import render

from seckill.console.editing import CarefulAdmin
from seckill.console.refusals import REFUSALS, in_plain_words

ROWS_COUNTED_AHEAD = 10_000


def admin_page(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    return render(request, f"seckill/{template}", admin.site.each_context(request) | context)


def download(name: str, lines: Iterator[str]) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        lines,
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def report_counts(request: HttpRequest, *, done: tuple[Any, int], skipped: tuple[Any, int]) -> None:
    """Accounts for all the rows of an action. Each text has a blank for its count."""
    for level, (text, count) in ((messages.SUCCESS, done), (messages.WARNING, skipped)):
        if count:
            messages.add_message(request, level, text % count)


class _AtLeast(int):
    """A count that was broken off. The admin prints it with a plus sign."""

    def __str__(self) -> str:
        return f"{int(self)}+"


class RecordAdmin(admin.ModelAdmin):
    """Lists rows that only the services write. There are many, so it offers no sorting."""

    ordering = ["-pk"]
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
    sortable_by = ()

    def get_paginator(self, request: HttpRequest, queryset: Any, *args: Any, **kwargs: Any) -> Any:
        """Counting a million rows is slow, so the count stops well past the page that is shown."""
        paginator: Any = super().get_paginator(request, queryset, *args, **kwargs)
        page = request.GET.get("p", "")
        earlier_pages = int(page) - 1 if re.fullmatch("[1-9][0-9]{0,8}", page) else 0
        limit = earlier_pages * paginator.per_page + ROWS_COUNTED_AHEAD
        count = queryset.values("pk")[: limit + 1].count()
        paginator.count = _AtLeast(limit) if count > limit else count
        return paginator

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_act_permission(self, request: HttpRequest) -> bool:
        """An action needs the model's change permission, although no form edits these rows."""
        return super().has_change_permission(request)


class ServiceAdmin(CarefulAdmin):
    """Shows the cause when a service refuses a deletion that the page had just offered."""

    actions: Any = None

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().delete_view(request, *args, **kwargs)
        except REFUSALS as error:
            messages.error(request, in_plain_words(error))
            return HttpResponseRedirect(request.get_full_path())
