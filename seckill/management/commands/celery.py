"""Runs Celery through `seckill`, so that a worker starts with the same checks as any command."""

import sys

from celery.bin.celery import celery
from django.core.management import BaseCommand


class Command(BaseCommand):
    help = "Run `celery -A config` with these arguments, such as `worker` or `beat`."

    def run_from_argv(self, argv: list[str]) -> None:
        sys.exit(
            celery.main(["-A", "config", *argv[2:]], "seckill celery", auto_envvar_prefix="CELERY")
        )
