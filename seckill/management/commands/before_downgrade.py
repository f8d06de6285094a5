"""Makes the stores ready for the release that ran before an upgrade."""

import time
from typing import Any

from django.core.management import BaseCommand, CommandError

from orders import heartbeats
from orders.upgrades import going_back


class Command(BaseCommand):
    help = "Run after stopping this release, before starting the earlier one. It is safe to repeat."
    requires_system_checks = []

    def handle(self, *args: str, **options: Any) -> None:
        deadline = time.monotonic() + heartbeats.LIFETIME_S + 1  # A heartbeat outlasts its process.
        while heartbeats.processes() and time.monotonic() < deadline:
            time.sleep(0.5)
        running = sorted({f"Stop {each.role} on {each.host}." for each in heartbeats.processes()})
        if obstacles := [*going_back.obstacles(), *running]:
            raise CommandError("\n".join(["Nothing was changed.", *obstacles]))
        sales = ", ".join(map(str, going_back.hand_back())) or "none"
        self.stdout.write(f"Every accepted purchase is stored. Sales taken out of Redis: {sales}.")
        self.stdout.write("Start the earlier release now. It loads them again by itself.")
