"""Defines the admin site, whose first page shows what is wrong and whose login is rate limited."""

from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.translation import gettext_lazy as _

from seckill.monitoring.conditions import all_warnings

# Django's Chinese catalogue lacks these texts. Naming them here puts them into Seckill's.
UNTRANSLATED_BY_DJANGO = (
    _("Add link"),
    _("After you’ve created a user, you’ll be able to edit more user options."),
    _("Change or view list link"),
    _("Model name"),
)


class ConsoleSite(admin.AdminSite):
    site_header = site_title = "Seckill"
    index_title = _("Operator console")

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        apps = super().get_app_list(request, app_label)
        return sorted(apps, key=lambda app: app["app_label"] not in ("inventory", "orders"))

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        for warning in all_warnings():
            messages.error(request, warning)
        return super().index(request, extra_context)

    def get_urls(self) -> list[Any]:
        from seckill.middleware.ratelimit import rate_limit  # Models are not loaded any earlier.

        @rate_limit(settings.SECKILL_LOGIN_RATE, login=True)
        def login(request: HttpRequest) -> HttpResponse:
            return self.login(request)

        return [path("login/", login), *super().get_urls()]
