"""The cache that django-ratelimit counts in.

Django's Redis backend knows neither Sentinel nor Cluster, and its `clear()` is FLUSHDB, which
would empty the stock with it.
"""

from typing import Any

from django.core.cache.backends.base import BaseCache

from inventory.redis.topology import topology


class RedisCounters(BaseCache):
    def __init__(self, location: str, params: dict[str, Any]) -> None:
        super().__init__({**params, "KEY_PREFIX": "seckill:rate"})
        self._timeout: Any = None

    def add(self, key: str, value: Any, timeout: Any = None, version: int | None = None) -> bool:
        key, self._timeout = self.make_key(key, version), timeout
        return bool(topology().client(key).set(key, value, nx=True, ex=timeout))

    def incr(self, key: str, delta: int = 1, version: int | None = None) -> int:
        key = self.make_key(key, version)
        count: Any = topology().client(key).incr(key, delta)
        if count == delta:  # It went after `add` saw it, and must not come back for good.
            topology().client(key).expire(key, self._timeout)
        return count
