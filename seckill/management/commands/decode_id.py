"""Splits an order ID into its parts, which tell when and where the ID was made."""

import json
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandParser

from inventory.common.ids import MAX_ID
from seckill.management import arguments


class Command(BaseCommand):
    help = "Show the time, datacenter, worker and sequence of an order ID."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=arguments.number(0, MAX_ID))

    def handle(self, *args: str, **options: Any) -> None:
        parts = settings.SECKILL_ID_LAYOUT.decode(options["id"])
        time = parts.time.isoformat(timespec="milliseconds")
        self.stdout.write(json.dumps({**parts._asdict(), "time": time}))
