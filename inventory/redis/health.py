"""The promises in docs/guarantees.md depend on how Redis is set up, so this module checks that."""

import logging
from typing import Any

from django.conf import settings
from redis import RedisError, ResponseError

from inventory.redis.permissions import forbidden_commands
from inventory.redis.probes import WRITE_PROBE, run_probe
from inventory.redis.topology import DISCOVERY_TIMEOUT_S, connect, topology_at
from inventory.redis.url import SENTINEL, RedisUrl, public_name

logger = logging.getLogger(__name__)

_WANTED = {
    "appendonly": ("yes", "a restart loses accepted purchases"),
    "appendfsync": ("always", "a power cut loses the last accepted purchases"),
    "no-appendfsync-on-rewrite": ("no", "a power cut during a rewrite loses accepted purchases"),
    "maxmemory-policy": ("noeviction", "a full Redis may throw away accepted purchases"),
}


def require_writable(url: str) -> None:
    run_probe(connect(url, DISCOVERY_TIMEOUT_S), WRITE_PROBE)


def unsafe_settings(url: str) -> list[str]:
    try:
        config: Any = connect(url).config_get(*_WANTED, "min-replicas-to-write")
    except ResponseError as error:
        return [f"its settings cannot be checked, so check them yourself: {error}"]
    warnings = [
        f"{name} is {config.get(name)}, not {wanted}: {risk}"
        for name, (wanted, risk) in _WANTED.items()
        if config.get(name) != wanted
    ]
    if settings.REDIS.topology == SENTINEL and config.get("min-replicas-to-write") == "0":
        warnings.append("min-replicas-to-write is 0: a deposed primary goes on accepting purchases")
    return warnings


def warn_about_redis() -> None:
    for url in {settings.REDIS, settings.BROKER}:
        try:
            _warn_about(url)
        except RedisError as error:
            logger.error("Redis cannot be checked: %s", error)


def _warn_about(url: RedisUrl) -> None:
    topology = topology_at(url)
    topology.client("")  # This call discovers the primaries, or raises why none is known.
    for primary in topology.primaries():
        warnings = unsafe_settings(primary) if url == settings.REDIS else []
        if forbidden := forbidden_commands(primary, url):
            warnings.append(f"its user may not run {', '.join(forbidden)}, which Seckill needs")
        for warning in warnings:
            logger.warning("Redis at %s: %s", public_name(primary), warning)


def has_room(url: str, size_bytes: int) -> bool:
    """Say whether this much more leaves a fifth of `maxmemory` free, or True if that is unknown."""
    try:
        memory: Any = connect(url).info("memory")
    except ResponseError:
        return True
    most = memory.get("maxmemory")  # A rented Redis may leave it out.
    return not most or memory["used_memory"] + size_bytes < 0.8 * most
