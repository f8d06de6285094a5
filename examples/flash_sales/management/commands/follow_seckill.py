import time
from typing import Any

import httpx
from django.core.management.base import BaseCommand

from ...services import follow


class Command(BaseCommand):
    help = "Keep the shop in step with Seckill. Run it beside the shop's web server."

    def handle(self, *args: Any, **options: Any) -> None:
        while True:
            try:
                if follow():
                    continue
            except httpx.HTTPError as error:
                self.stderr.write(f"Trying again after: {error!r}")
            time.sleep(1)
