"""Django finds this module, and with it the console."""

from seckill.console import accounts, blocks, records, sales

__all__ = ["accounts", "blocks", "records", "sales"]
