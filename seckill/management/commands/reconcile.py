"""Repairs Redis from PostgreSQL on an operator's request.

A sale that only Redis knows may have orders that PostgreSQL lost. So it is merely closed, unless
the operator names it.
"""

from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from inventory.locks import SaleBusy
from orders.audit import repair
from orders.models import Loss
from orders.reconciliation import losses, unknown_sales
from seckill.management import arguments
from seckill.management.chosen_sales import chosen_sales


class Command(BaseCommand):
    help = "Make Redis agree with PostgreSQL. Safe during a sale."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("sale", nargs="?", type=arguments.sale_id, help="default: all")

    def handle(self, *args: str, sale: int | None, **options: Any) -> None:
        with chosen_sales(sale) as chosen:
            self._reconcile(chosen, is_named=sale is not None)

    def _reconcile(self, chosen: list[int], *, is_named: bool) -> None:
        busy = []
        for sale_id in chosen:
            if not unknown_sales.is_unknown(sale_id):
                try:
                    done = str(repair(sale_id=sale_id))
                except SaleBusy:
                    done = "busy: another process holds its row, or is rebuilding it"
                    busy.append(str(sale_id))
            elif not is_named:
                unknown_sales.close(sale_id)
                done = f"only in Redis, closed. `seckill reconcile {sale_id}` lists and removes it"
            else:
                unknown_sales.close(sale_id)
                found = Loss.objects.filter(sale_id=sale_id, reviewed=False)
                self.stdout.writelines(f"{line}\n" for line in losses.as_lines(found))
                found.update(reviewed=True)
                unknown_sales.remove(sale_id)
                done = "only in Redis, removed"
            self.stdout.write(f"Sale {sale_id}: {done}")
        if busy:
            raise CommandError(f"Try again for sale {', '.join(busy)}.")
