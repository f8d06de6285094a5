"""A topology finds the primary for a key, on one server, in a Sentinel group or in a Cluster.

No client here sends a command again unless Redis has said that it did not run it. Left to its
defaults, redis-py would resend a script after a timeout.
"""

import contextlib
import functools
import math
import time
from collections.abc import Iterator
from typing import Any

import redis
from django.conf import settings
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.exceptions import ReadOnlyError, RedisClusterException
from redis.retry import Retry

from inventory.redis.url import CLUSTER, SENTINEL, SINGLE, RedisUrl, address

MAP_LIFETIME_S = 1.0
TIMEOUT_S = 2.0
DISCOVERY_TIMEOUT_S = 0.5


def _client_options(timeout_s: float) -> dict[str, Any]:
    return {
        "protocol": 2,
        "retry": Retry(NoBackoff(), 0),
        "socket_timeout": timeout_s,
        "socket_connect_timeout": timeout_s,
    }


class _Client(redis.Redis):
    def execute_command(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute_command(*args, **options)
        except ReadOnlyError:
            # A demoted primary keeps its clients. A new connection follows the address.
            self.connection_pool.disconnect(inuse_connections=False)
            return super().execute_command(*args, **options)


@functools.cache
def connect(url: str, timeout_s: float = TIMEOUT_S) -> redis.Redis:
    return _Client.from_url(url, **_client_options(timeout_s))


class Topology:
    """The plain topology has one address, and uses whichever server that address leads to."""

    def __init__(self, url: RedisUrl) -> None:
        self._url = url

    def client(self, key: str) -> redis.Redis:
        self.refresh()
        return connect(self.locate(key))

    def locate(self, key: str) -> str:
        """Return the URL of the key's last known primary without any I/O, or raise RedisError."""
        return self._url.text

    def primaries(self) -> set[str]:
        return {self._url.text}

    def refresh(self, max_age_s: float = MAP_LIFETIME_S) -> None:
        """Discover the primaries anew if the map is old. The old map stays if no seed answers."""


class _Discovered(Topology):
    def __init__(self, url: RedisUrl) -> None:
        super().__init__(url)
        self._asked_at = -math.inf
        self._failure = "Nothing has been asked yet."

    def refresh(self, max_age_s: float = MAP_LIFETIME_S) -> None:
        if self.primaries() and time.monotonic() < self._asked_at + max_age_s:
            return
        self._asked_at = time.monotonic()
        try:
            self._discover()
        except redis.RedisError as error:
            self._failure = str(error)

    def _discover(self) -> None:
        raise NotImplementedError

    def _unknown(self) -> redis.ConnectionError:
        return redis.ConnectionError(f"No Redis primary is known. {self._failure}")


class _SentinelGroup(_Discovered):
    """This class asks the sentinels itself, since redis-py would stay with a deposed primary."""

    def __init__(self, url: RedisUrl) -> None:
        super().__init__(url)
        self._sentinels = list(url.seeds)
        self._primary = ""

    def locate(self, key: str) -> str:
        if not self._primary:
            raise self._unknown()
        return self._primary

    def primaries(self) -> set[str]:
        return {self._primary} if self._primary else set()

    def _discover(self) -> None:
        failures = []
        for seed in self._sentinels:
            try:
                self._primary = self._ask(*seed)
            except redis.RedisError as error:
                failures.append(f"Sentinel {address(*seed)}: {error}")
            else:
                self._sentinels = sorted(self._sentinels, key=lambda other: other != seed)
                return
        raise redis.ConnectionError(" ".join(failures))

    def _ask(self, host: str, port: int) -> str:
        sentinel = connect(self._url.sentinel(host, port), DISCOVERY_TIMEOUT_S)
        found = sentinel.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._url.group)
        if not found:
            raise redis.ResponseError(f"It watches no group named {self._url.group}.")
        return self._url.node(found[0].decode(), int(found[1]))


class _Cluster(_Discovered):
    """In a Cluster, redis-py keeps the map of slots and follows MOVED and ASK."""

    _client: Any = None

    def client(self, key: str) -> redis.Redis:
        if self._client is None:
            self.refresh()
        if self._client is None:
            raise self._unknown()
        return self._client

    def locate(self, key: str) -> str:
        if self._client is None:
            raise self._unknown()
        with _as_redis_error():
            node = self._client.get_node_from_key(key)
        return self._url.node(node.host, node.port)

    def primaries(self) -> set[str]:
        nodes = self._client.get_primaries() if self._client else []
        return {self._url.node(node.host, node.port) for node in nodes}

    def _discover(self) -> None:
        with _as_redis_error():
            if self._client is None:
                self._client = self._connect()
            else:
                self._client.nodes_manager.initialize(disconnect_startup_nodes_pools=False)

    def _connect(self) -> redis.RedisCluster:
        options = parse_url(self._url.node(*self._url.seeds[0]))
        for name in ("host", "port", "db"):
            del options[name]
        return _ClusterClient(
            startup_nodes=[ClusterNode(host, port) for host, port in self._url.seeds],
            dynamic_startup_nodes=False,  # A seed's name outlives the addresses behind it.
            require_full_coverage=False,
            **_client_options(TIMEOUT_S) | options,
        )


class _ClusterClient(redis.RedisCluster):
    def execute_command(self, *args: Any, **options: Any) -> Any:
        with _as_redis_error():
            return super().execute_command(*args, **options)


@contextlib.contextmanager
def _as_redis_error() -> Iterator[None]:
    try:
        yield
    except RedisClusterException as error:
        raise redis.ConnectionError(str(error)) from error


@functools.cache
def topology_at(url: RedisUrl) -> Topology:
    return {SINGLE: Topology, SENTINEL: _SentinelGroup, CLUSTER: _Cluster}[url.topology](url)


def topology() -> Topology:
    return topology_at(settings.REDIS)
