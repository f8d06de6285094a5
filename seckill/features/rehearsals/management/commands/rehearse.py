"""Tries a deployed Seckill with a crowd, on a hidden sale. It needs only a URL and a token."""

import importlib.util
import os
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from rich.console import Console

from loadtests.rehearsal import rehearse
from seckill.devstack.signals import stop_on_signals
from seckill.http.sockets import MAX_CROWD, allow_many_connections
from seckill.management.arguments import number


class Command(BaseCommand):
    help = "Send a crowd at a hidden sale of your own installation. Set OPERATOR_TOKEN first."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("url", metavar="URL", help="such as https://seckill.example")
        parser.add_argument("--buyers", type=number(1, MAX_CROWD), default=5000)
        parser.add_argument("--stock", type=number(1, MAX_CROWD), default=100)

    def handle(self, *args: str, url: str, buyers: int, stock: int, **options: Any) -> None:
        if importlib.util.find_spec("locust") is None:
            raise CommandError("This needs Locust. Install Seckill with its `loadtest` extra.")
        token = os.environ.get("OPERATOR_TOKEN", "").strip()
        if not (token.isascii() and token.isalnum()):
            raise CommandError("Set OPERATOR_TOKEN to the key of an operator who may add sales.")
        if not url.strip().lower().startswith(("http://", "https://")):
            raise CommandError("The URL must start with https:// or http://.")
        allow_many_connections()
        try:
            with stop_on_signals():
                site = url.strip().rstrip("/").removesuffix("/api/v1")
                holds = rehearse(site, token, Console(highlight=False), buyers=buyers, stock=stock)
        except KeyboardInterrupt:
            raise CommandError("Interrupted.", returncode=130) from None
        if not holds:
            raise CommandError("The audit failed.")
