"""Provides what the admin's lists and forms share.

Rows that only the services write get a `RecordAdmin`. Rows that an operator edits get a
`ServiceAdmin`, whose subclasses call a service in place of the model's own save and delete.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import path

from inventory.common.features import collect
from inventory.idempotency import fingerprint
from seckill.console.editing import CarefulAdmin
from seckill.console.refusals import REFUSALS, in_plain_words

ROWS_COUNTED_AHEAD = 10_000


def admin_page(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    return render(request, f"seckill/{template}", admin.site.each_context(request) | context)


def form_key(request: HttpRequest, *parts: object) -> str:
    """Returns the idempotency key of one showing of a form. Each has its own CSRF token."""
    token = request.POST.get("csrfmiddlewaretoken")
    return fingerprint(request.user.pk, token, *parts) if token else ""


def report_counts(request: HttpRequest, *, done: tuple[Any, int], skipped: tuple[Any, int]) -> None:
    """Accounts for all the rows of an action. Each text has a blank for its count."""
    for level, (text, count) in ((messages.SUCCESS, done), (messages.WARNING, skipped)):
        if count:
            messages.add_message(request, level, text % count)


class ExtraPage(NamedTuple):
    """A feature's page below a list's address. With a `label`, it gets a button above that list."""

    path: str
    view: Callable[..., Any]
    name: str
    label: Any = ""
    permissions: Sequence[str] = ()


class Extensible(admin.ModelAdmin):
    """Has the pages and the actions that features list for its model, as in ORDER_PAGES."""

    def _of_features(self, kind: str) -> list[Any]:
        return collect("admin", f"{self.opts.model_name}_{kind}".upper())

    def get_urls(self) -> list[Any]:
        protect, pages = self.admin_site.admin_view, self._of_features("pages")
        return [
            *(path(each.path, protect(each.view), name=each.name) for each in pages),
            *super().get_urls(),
        ]

    def get_actions(self, request: HttpRequest) -> Any:
        actions = super().get_actions(request)
        for action, permissions in self._of_features("actions"):
            if request.user.has_perms(permissions):
                actions[action.__name__] = action, action.__name__, action.short_description
        return actions

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        pages = (each for each in self._of_features("pages") if each.label)
        buttons = [each for each in pages if request.user.has_perms(each.permissions)]
        return super().changelist_view(request, {**(extra_context or {}), "extra_pages": buttons})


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

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_add_permission = has_delete_permission = has_change_permission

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
