"""Shows a whole flash sale in one command, on a stack that touches no real data."""

import importlib.util
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from rich.console import Console

from inventory.models import MAX_STOCK
from loadtests.demo import run_sale, show, show_fairness
from loadtests.shop import throwaway_stack
from seckill.devstack.signals import stop_on_signals
from seckill.http.sockets import MAX_CROWD, allow_many_connections
from seckill.management.arguments import number


class Command(BaseCommand):
    help = "Send a crowd at a sale on a throwaway stack, then audit the result."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--buyers", type=number(1, MAX_CROWD), default=5000)
        parser.add_argument("--stock", type=number(1, MAX_STOCK), default=100)
        parser.add_argument(
            "--entry",
            type=str.lower,
            choices=("open", "ticket", "queue", "raffle"),
            default="open",
            help="queue and raffle also run the same crowd under open, to compare",
        )
        parser.add_argument("--html", type=Path, metavar="FILE", help="write Locust's report here")

    def handle(self, *args: str, entry: str, html: Path | None, **options: Any) -> None:
        if importlib.util.find_spec("locust") is None:
            raise CommandError("The demo needs Locust. Install Seckill with its `loadtest` extra.")
        if html and not html.parent.is_dir():
            raise CommandError(f"There is no folder {html.parent} for the report.")
        allow_many_connections()
        console, runs = Console(highlight=False), []
        crowd = {"buyers": options["buyers"], "stock": options["stock"], "html": html}
        console.print("Starting PostgreSQL, Redis, two web processes and Celery.")
        try:
            with stop_on_signals(), throwaway_stack(web=2, workers=1) as stack:
                for rule in ("open", entry) if entry in ("queue", "raffle") else (entry,):
                    runs.append(run_sale(stack, console, entry=rule, **crowd))
                    show(console, runs[-1])
        except KeyboardInterrupt:
            raise CommandError("Interrupted.", returncode=130) from None
        if len(runs) > 1:
            show_fairness(console, runs)
        if any(run.broken for run in runs):
            raise CommandError("The audit failed.")
