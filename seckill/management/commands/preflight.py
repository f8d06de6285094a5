"""Prints what preflight finds, and fails on a blocker, so that a pipeline can tell."""

import json
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from inventory.models import Campaign, Sale
from seckill.management import arguments
from seckill.preflight.checking import preflight

_IN_JSON = ("check", "is_blocker", "cause", "cure", "sales")


class Command(BaseCommand):
    help = "Say whether this installation, and a sale or a campaign, are ready. It changes nothing."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        subject = parser.add_mutually_exclusive_group()
        subject.add_argument("sale", nargs="?", type=arguments.sale_id)
        subject.add_argument("--campaign", type=arguments.sale_id, metavar="ID")
        parser.add_argument("--json", action="store_true", dest="as_json")

    def handle(
        self, *args: str, sale: int | None, campaign: int | None, as_json: bool, **options: Any
    ) -> None:
        try:
            findings = preflight(sale, campaign_id=campaign)
        except Sale.DoesNotExist:
            raise CommandError(f"There is no sale {sale}.", returncode=2) from None
        except Campaign.DoesNotExist:
            raise CommandError(f"There is no campaign {campaign}.", returncode=2) from None
        blockers = sum(each.is_blocker for each in findings)
        if as_json:
            listed = [{name: getattr(each, name) for name in _IN_JSON} for each in findings]
            self.stdout.write(json.dumps({"ok": not blockers, "findings": listed}))
        else:
            for each in findings:
                level = "BLOCKER" if each.is_blocker else "warning"
                where = f" ({each.named_sales})" if set(each.sales) - {sale} else ""
                self.stdout.write(f"{level} {each.check}{where}: {each.cause}\n  {each.cure}")
            if not blockers:
                self.stdout.write(
                    f"No blocker. Warnings: {len(findings)}." if findings else "Ready."
                )
        if blockers:
            raise CommandError(f"Not ready. Blockers: {blockers}.")
