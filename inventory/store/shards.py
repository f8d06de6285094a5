"""Finds the primary that holds a key.

Every call of ours touches one slot, so a plain client for that primary is enough. redis-py's
Cluster client would resend scripts and send WAIT elsewhere, and its Sentinel client stays with a
deposed primary for as long as the connection lasts.
"""

import bisect
import functools
import time
from typing import Any

import redis
from django.conf import settings
from redis.backoff import NoBackoff
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.retry import Retry

from inventory.store.url import SENTINEL, RedisUrl

MAP_LIFETIME_S = 1.0
TIMEOUT_S = 2.0
DISCOVERY_TIMEOUT_S = 0.5
_LAST_SLOT = REDIS_CLUSTER_HASH_SLOTS - 1


def _client_options(timeout_s: float) -> dict[str, Any]:
    return {
        "protocol": 2,
        "retry": Retry(NoBackoff(), 0),
        "socket_timeout": timeout_s,
        "socket_connect_timeout": timeout_s,
    }


@functools.cache
def connect(url: str, timeout_s: float = TIMEOUT_S) -> redis.Redis:
    return redis.Redis.from_url(url, **_client_options(timeout_s))


class Shards:
    def __init__(self, url: RedisUrl) -> None:
        self._url = url
        self._seeds = list(url.seeds)
        self._map = [] if url.seeds else [(_LAST_SLOT, url.text)]
        self._stale_at = 0.0

    def client(self, key: str) -> redis.Redis:
        self.refresh()
        return connect(self.locate(key))

    def locate(self, key: str) -> str:
        """The URL of the key's primary as last discovered. Does no I/O."""
        shards = self._map
        if not shards:
            raise redis.ConnectionError("No Redis primary is known.")
        if len(shards) == 1:
            return shards[0][1]
        index = bisect.bisect_left(shards, (key_slot(key.encode()), ""))
        return shards[min(index, len(shards) - 1)][1]

    def primaries(self) -> set[str]:
        return {url for _, url in self._map}

    def refresh(self) -> None:
        """Discover the primaries anew if the map is old. Keeps it when no seed answers."""
        if not self._seeds or (self._map and time.monotonic() < self._stale_at):
            return
        self._stale_at = time.monotonic() + MAP_LIFETIME_S
        ask = self._ask_sentinel if self._url.scheme == SENTINEL else self._ask_cluster
        for seed in self._seeds:
            try:
                found = ask(*seed)
            except redis.RedisError:
                continue
            if found:
                self._map = found
                self._seeds = sorted(self._seeds, key=lambda other: other != seed)
                return

    def _ask_sentinel(self, host: str, port: int) -> list[tuple[int, str]]:
        sentinel = _sentinel(host, port, self._url.sentinel_password)
        found = sentinel.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._url.group)
        return [(_LAST_SLOT, self._url.node(found[0].decode(), int(found[1])))] if found else []

    def _ask_cluster(self, host: str, port: int) -> list[tuple[int, str]]:
        node = connect(self._url.node(host, port), DISCOVERY_TIMEOUT_S)
        return sorted(
            (last, self._url.node(primary[0].decode() or host, primary[1]))
            for _, last, primary, *_ in node.execute_command("CLUSTER", "SLOTS")
        )


@functools.cache
def _sentinel(host: str, port: int, password: str | None) -> redis.Redis:
    return redis.Redis(host, port, password=password, **_client_options(DISCOVERY_TIMEOUT_S))


@functools.cache
def shards_at(url: RedisUrl) -> Shards:
    return Shards(url)


def shards() -> Shards:
    return shards_at(settings.REDIS)


def public_name(url: str) -> str:
    """A server's address without its password, for logs and metrics."""
    return url.rpartition("@")[2].removeprefix("redis://").partition("?")[0]
