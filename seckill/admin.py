"""Django finds this module, and with it the console."""

from seckill.console import accounts, blocks, orders, records, sales

__all__ = ["accounts", "blocks", "orders", "records", "sales"]
