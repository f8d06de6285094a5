"""Every process and command starts this app, so this is where a misspelt setting is named."""

import logging

from django.apps import AppConfig
from django.conf import settings

logger = logging.getLogger(__name__)


class SeckillConfig(AppConfig):
    name = "seckill"

    def ready(self) -> None:
        for name, right in sorted(settings.UNREAD_SETTINGS.items()):
            hint = f" Did you mean {right}?" if right else ""
            logger.warning("%s is no setting of Seckill's, and is ignored.%s", name, hint)
