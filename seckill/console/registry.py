"""Importing this module registers the console's pages with the admin, after Django's own."""

from django.contrib import admin

from seckill.console import accounts, blocks, entries, orders, records, sales

__all__ = ["accounts", "blocks", "entries", "orders", "records", "sales", "urls"]

admin.autodiscover()
urls = admin.site.urls
