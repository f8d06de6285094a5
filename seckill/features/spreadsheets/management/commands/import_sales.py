"""Imports sales from a file, as the admin's import page does.

The command prints a line for each sale, then the warnings, then the totals. A file with any fault
imports nothing, and the command exits with every fault named.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, CommandParser
from django.utils import timezone

from inventory.locks import SaleBusy
from seckill.features.spreadsheets.campaigns import CampaignStep
from seckill.features.spreadsheets.cells import read_cell
from seckill.features.spreadsheets.files import MAX_BYTES
from seckill.features.spreadsheets.importing import DEFAULTS, Step, import_sales
from seckill.features.spreadsheets.remarks import BadFile


class Command(BaseCommand):
    help = "Create or update draft sales from a CSV or XLSX file: all of them, or none."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "file", type=Path, help="Seckill's template, or Shopify's or WooCommerce's export"
        )
        parser.add_argument("--dry-run", action="store_true", help="only show what it would do")
        parser.add_argument("--publish", action="store_true", help="publish the file's drafts")
        for name in DEFAULTS:
            flag = f"--{name.replace('_', '-')}"
            parser.add_argument(flag, type=_as_cell(name), help="for sales that have none")
        parser.add_argument(
            "--encoding",
            type=_encoding,
            default="utf-8",
            help="of a CSV file, such as gbk (default: utf-8)",
        )

    def handle(self, *args: str, file: Path, dry_run: bool, **options: Any) -> None:
        try:
            with file.open("rb") as source:
                content = source.read(MAX_BYTES + 1)
            plan = import_sales(
                name=file.name,
                content=content,
                encoding=options["encoding"],
                defaults={name: options[name] for name in DEFAULTS if options[name]},
                publish=options["publish"],
                dry_run=dry_run,
            )
        except (OSError, BadFile, SaleBusy) as error:
            raise CommandError(f"Nothing was imported.\n{error}") from error
        self.stdout.write("\n".join(map(_describe, plan.steps)))
        for step in plan.campaigns:
            self.stdout.write(_describe_campaign(step))
        for warning in plan.warnings:
            self.stdout.write(f"Warning: {warning}")
        self.stdout.write(plan.summary())
        if dry_run:
            self.stdout.write("This was a dry run. Nothing was saved.")


def _describe(step: Step) -> str:
    _, sale, variants = step.revision
    number = f"Sale {sale.pk}" if sale.pk else "Sale"
    figures = f"variants {len(variants)}, units {sale.stock}, from {sale.shown_price}"
    if sale.slots:
        figures += f", slots {len(sale.slots)}"
    start = f"{timezone.localtime(sale.starts_at):%Y-%m-%d %H:%M %z}"
    return f"{number} {sale.name!r} ({figures}, starts {start}): {step.verdict}"


def _describe_campaign(step: CampaignStep) -> str:
    campaign = step.campaign
    number = f"Campaign {campaign.pk}" if campaign.pk else "Campaign"
    limit = f"limit {campaign.per_buyer_limit}" if campaign.per_buyer_limit else "no limit"
    return f"{number} {campaign.name!r} ({limit}): {step.verdict}"


def _as_cell(column: str) -> Callable[[str], object]:
    def parse(text: str) -> object:
        try:
            return read_cell(column, text)
        except ValidationError as error:
            raise argparse.ArgumentTypeError(" ".join(error.messages)) from error

    return parse


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError as error:
        raise argparse.ArgumentTypeError(f"{name!r} is not an encoding") from error
    return name
