"""Brings Redis back in line with a restored database, and reports the orders that were lost."""

from datetime import timedelta
from typing import Any

from django.core.management import BaseCommand, CommandParser

from orders.models import Loss
from orders.reconciliation import losses
from seckill.management import arguments
from seckill.operating import restoring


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
        losses.retire_lost_ids()
        unpaid, until = restoring.extend_unpaid_orders(duration=timedelta(minutes=hold_minutes))
        paused = restoring.pause_sales()
        restoring.reset_redis()
        found = Loss.objects.filter(reviewed=False)
        lines = list(losses.as_lines(found))
        self.stdout.writelines(f"{line}\n" for line in lines)
        found.update(reviewed=True)  # The extended deadlines take the place of their hold.
        for line in (
            f"Orders that Redis knew and the backup lacks: {len(lines)}.",
            f"Unpaid orders: {unpaid}. Resend their payments before {until:%Y-%m-%d %H:%M} UTC.",
            f"Sales paused until you resume them: {', '.join(map(str, paused)) or 'none'}.",
        ):
            self.stderr.write(line, style_func=str)
