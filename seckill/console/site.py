from typing import Any

from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.translation import gettext_lazy as _


class Site(admin.AdminSite):
    site_header = site_title = "Seckill"
    index_title = _("Operator console")

    def get_urls(self) -> list[Any]:
        from seckill.middleware.ratelimit import rate_limit  # Models are not loaded any earlier.

        @rate_limit(settings.SECKILL_LOGIN_RATE, login=True)
        def login(request: HttpRequest) -> HttpResponse:
            return self.login(request)

        return [path("login/", login), *super().get_urls()]
