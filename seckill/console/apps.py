"""Installs the admin without its pages, so that workers and commands start without loading them."""

from django.conf import settings
from django.contrib.admin import apps
from django.db.models.signals import pre_delete


class ConsoleConfig(apps.SimpleAdminConfig):
    default_site = "seckill.console.site.ConsoleSite"

    def ready(self) -> None:
        from seckill.console.history import keep_history_of  # Models are not loaded any earlier.

        super().ready()
        pre_delete.connect(keep_history_of, sender=settings.AUTH_USER_MODEL)
