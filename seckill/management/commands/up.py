"""Starts the local stack and says where it is, so that one command gives a working shop."""

import contextlib
import os
import time
from typing import Any

from django.core.management import BaseCommand, CommandParser

from seckill.devstack.errors import StackError
from seckill.devstack.signals import stop_on_signals
from seckill.devstack.stack import Stack
from seckill.management import arguments
from seckill.management.home import Home


class Command(BaseCommand):
    help = "Run Seckill, and the servers that it needs, on this machine until interrupted."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=arguments.port, default=8000)
        parser.add_argument("--web", type=arguments.number(1, 64), default=1, help="web processes")
        parser.add_argument("--edge", action="store_true", help="put nginx and its edge in front")
        parser.add_argument(
            "--workers",
            type=arguments.number(0, 64),
            default=2,
            help="settlement processes; 0 runs neither workers nor beat",
        )

    def handle(self, *args: str, port: int, web: int, workers: int, **options: Any) -> None:
        stack = Stack(
            Home.current(), os.environ, port=port, web=web, workers=workers, edge=options["edge"]
        )
        with contextlib.suppress(KeyboardInterrupt), stop_on_signals(), stack:
            self._announce(stack)
            while stack.is_running():
                time.sleep(0.5)
            raise StackError(f"The supervisor died. See {stack.home.path / 'logs'}.")

    def _announce(self, stack: Stack) -> None:
        saved = stack.home.read()
        lines = {
            "Sales": f"{stack.url}/",
            "Admin": f"{stack.url}/admin/",
            "API docs": f"{stack.url}/api/docs",
            "Secrets": stack.home.settings_file,
            "Logs": stack.home.path / "logs",
        }
        if saved.get("ADMIN_SHOWN") == "no":
            lines |= {"Username": "admin", "Password": saved["ADMIN_PASSWORD"]}
            stack.home.update({"ADMIN_SHOWN": "yes"})
        self.stdout.write("Seckill is up. Ctrl-C stops it.")
        for label, value in lines.items():
            self.stdout.write(f"  {label + ':':<10}{value}")
        self.stdout.flush()
