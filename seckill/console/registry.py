"""Importing this module registers the console's pages with the admin, after Django's own."""

from django.contrib import admin

from seckill.console import accounts, blocks, orders, records, sales

__all__ = ["accounts", "blocks", "orders", "records", "sales", "urls"]

admin.autodiscover()
urls = admin.site.urls
