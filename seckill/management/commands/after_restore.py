"""Brings Redis back in line with a restored database, and reports the orders that were lost."""

from datetime import timedelta
from typing import Any

from django.core.management import BaseCommand, CommandParser

from orders.reconciliation import restoring
from seckill.management import arguments


class Command(BaseCommand):
    help = (
        "Run after restoring PostgreSQL, before starting anything else. "
        "Prints the orders that the backup lacks, as JSON lines."
    )
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--hold-minutes",
            type=arguments.number(1, 30 * 24 * 60),
            default=120,
            help="how long no unpaid order expires, while you resend payments (default: 120)",
        )

    def handle(self, *args: str, hold_minutes: int, **options: Any) -> None:
        self._lost = 0
        unpaid, until = restoring.extend_unpaid_orders(duration=timedelta(minutes=hold_minutes))
        paused = restoring.pause_sales()
        restoring.retire_lost_ids()
        restoring.reset_redis(report=self._report)
        for line in (
            f"Orders that Redis knew and the backup lacks: {self._lost}.",
            f"Unpaid orders: {unpaid}. Resend their payments before {until:%Y-%m-%d %H:%M} UTC.",
            f"Sales paused until you resume them: {', '.join(map(str, paused)) or 'none'}.",
        ):
            self.stderr.write(line, style_func=str)

    def _report(self, order: restoring.LostOrder) -> None:
        self._lost += 1
        self.stdout.write(order.as_json())
        self.stdout.flush()  # Redis is about to forget this order.
