"""Django finds this module, and with it the console."""

from seckill.console import accounts, records, sales

__all__ = ["accounts", "records", "sales"]
