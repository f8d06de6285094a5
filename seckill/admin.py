"""Django finds this module, and with it the console."""

from seckill.console import goods, ledger, orders, payments, sales, webhooks

__all__ = ["goods", "ledger", "orders", "payments", "sales", "webhooks"]
