"""Django finds this module, and with it the console."""

from seckill.console import accounts, goods, ledger, orders, payments, sales, webhooks

__all__ = ["accounts", "goods", "ledger", "orders", "payments", "sales", "webhooks"]
