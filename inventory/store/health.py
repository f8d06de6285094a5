"""Checks that a Redis is set up to keep the promises in docs/guarantees.md."""

import logging
from typing import Any

from django.conf import settings
from redis import RedisError

from inventory.store.shards import connect, public_name, shards
from inventory.store.url import SENTINEL

logger = logging.getLogger(__name__)

_WANTED = {
    "appendonly": ("yes", "a restart loses accepted purchases"),
    "appendfsync": ("always", "a power cut loses the last accepted purchases"),
    "no-appendfsync-on-rewrite": ("no", "a power cut during a rewrite loses accepted purchases"),
    "maxmemory-policy": ("noeviction", "a full Redis may throw away accepted purchases"),
}


def unsafe_settings(url: str) -> list[str]:
    config: Any = connect(url).config_get(*_WANTED, "min-replicas-to-write")
    warnings = [
        f"{name} is {config.get(name)}, not {wanted}: {risk}"
        for name, (wanted, risk) in _WANTED.items()
        if config.get(name) != wanted
    ]
    if settings.REDIS.scheme == SENTINEL and config.get("min-replicas-to-write") == "0":
        warnings.append("min-replicas-to-write is 0: a deposed primary goes on accepting purchases")
    return warnings


def warn_about_redis() -> None:
    shards().refresh()
    for url in shards().primaries():
        try:
            warnings = unsafe_settings(url)
        except RedisError as error:
            warnings = [f"its settings cannot be checked: {error}"]
        for warning in warnings:
            logger.warning("Redis at %s: %s", public_name(url), warning)
