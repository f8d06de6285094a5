from typing import Any

from django.core.management import BaseCommand, CommandParser

from orders.repair import repair
from seckill.management import arguments
from seckill.management.sales import chosen_sales


class Command(BaseCommand):
    help = "Make Redis agree with PostgreSQL. Safe during a sale."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("sale", nargs="?", type=arguments.sale_id, help="default: all")

    def handle(self, *args: str, sale: int | None, **options: Any) -> None:
        for sale_id in chosen_sales(sale):
            self.stdout.write(f"Sale {sale_id}: {repair(sale_id=sale_id)}")
