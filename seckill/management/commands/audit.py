"""Audits sales from the command line, and fails if one is broken, so that a script can tell."""

import dataclasses
import json
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from orders.audit import Audit, audit_sale
from seckill.management import arguments
from seckill.management.chosen_sales import chosen_sales


class Command(BaseCommand):
    help = "Check that Redis, the counters and the order rows agree. Safe during a sale."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("sale", nargs="?", type=arguments.sale_id, help="default: all")
        parser.add_argument("--json", action="store_true", dest="as_json")

    def handle(self, *args: str, sale: int | None, as_json: bool, **options: Any) -> None:
        with chosen_sales(sale) as chosen:
            reports = list(map(audit_sale, chosen))
        broken = [str(report.sale) for report in reports if report.broken]
        if as_json:
            sales = [dataclasses.asdict(report) for report in reports]
            self.stdout.write(json.dumps({"ok": not broken, "sales": sales}))
        else:
            self.stdout.write("\n".join(map(_describe, reports)) or "There are no sales.")
        if broken:
            raise CommandError(f"The audit failed for sale {', '.join(broken)}.")


def _describe(report: Audit) -> str:
    figures = f"stock {report.stock}, sold {report.sold}, paid {report.paid}"
    if report.left is not None:
        figures += f", queued {report.queued}, left {report.left}"
    verdict = "BROKEN" if report.broken else "ok"
    return "\n  ".join([f"Sale {report.sale}: {verdict} ({figures})", *report.broken])
