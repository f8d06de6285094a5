from django.contrib.admin import apps


class ConsoleConfig(apps.SimpleAdminConfig):
    """config/urls.py loads the admin's pages, so that workers and commands start without them."""

    default_site = "seckill.console.site.Site"
