"""The flag: a short lease on refusing from memory, because a sale is sold out or closed.

With it comes a filter of the sale's winning keys, so that a winner who retries is never refused.
Redis admits no new winner while any lease lasts, so that filter is complete. A flag is for a whole
sale, or for one variant. lib/leases.lua grants them.
"""

import time
from collections.abc import Set
from dataclasses import dataclass
from typing import NamedTuple

from inventory.common.errors import Code
from inventory.live.filters import DIGEST_BYTES, BloomFilter, filter_for

WHOLE_SALE = ""  # This stands in place of a SKU.
LEASE_MS = 500
RENEW_BEFORE_S = 0.15
FORGET_AFTER_S = 60


class Lease(NamedTuple):
    sale_id: int
    code: bytes
    lasts_ms: int
    skus: list[bytes]  # It is empty while the process still has winners to read.
    start: int  # Where in `winners` the news start.
    news: bytes
    size: int  # The length of `winners`.
    mark: bytes  # The last bytes of `winners`.


@dataclass(slots=True)
class Reading:
    """How far a process has come through one sale's `winners`."""

    filter: BloomFilter
    read: int = 0
    seen: int = 0  # The length that `winners` had when it ended in `mark`.
    mark: bytes = b""
    used_at: float = 0


@dataclass(slots=True)
class Flag:
    code: Code
    winners: BloomFilter
    version: str  # Two flags of one version know the same winners.
    until: float
    renew_at: float


class Flags:
    def __init__(self) -> None:
        self.known: dict[tuple[int, str], Flag] = {}
        self._readings: dict[int, Reading] = {}

    def live(self, sale_id: int, sku: str, now: float) -> Flag | None:
        flag = self.known.get((sale_id, sku))
        return flag if flag and now < flag.until else None

    def readings(self, sale_ids: Set[int]) -> dict[int, Reading]:
        return {pk: self._readings[pk] for pk in self._readings.keys() & sale_ids}

    def grant(self, lease: Lease, *, asked_at: float) -> None:
        """Timed from before the call was sent, a lease ends here before it does in Redis."""
        sale_id = lease.sale_id
        winners = self._catch_up(sale_id, lease, asked_at)
        if winners is None:
            return
        until = asked_at + lease.lasts_ms / 1000
        # A lease that the clock has cut short has no successor.
        renew_at = until - RENEW_BEFORE_S if lease.lasts_ms >= LEASE_MS else until
        for sku in lease.skus:
            self.known[sale_id, sku.decode()] = Flag(
                Code(lease.code.decode()), winners, lease.mark.hex(), until, renew_at
            )

    def forget_old(self) -> None:
        oldest = time.monotonic() - FORGET_AFTER_S
        self.known = {key: flag for key, flag in self.known.items() if flag.until > oldest}
        self._readings = {pk: each for pk, each in self._readings.items() if each.used_at > oldest}

    def _catch_up(self, sale_id: int, lease: Lease, now: float) -> BloomFilter | None:
        """Adds the news to the sale's filter. Returns None if they do not follow on from it."""
        if lease.start == 0:
            self._readings[sale_id] = Reading(filter_for(lease.size))
        reading = self._readings.get(sale_id)
        if reading is None or lease.start > reading.read:
            return None
        # Batches that shared a round trip bring the same news.
        reading.filter.add_all(lease.news[reading.read - lease.start :])
        reading.read = max(reading.read, lease.start + len(lease.news))
        reading.seen, reading.mark, reading.used_at = lease.size, lease.mark, now
        if lease.size > DIGEST_BYTES * reading.filter.capacity:
            del self._readings[sale_id]  # The next lease starts a larger filter.
        return reading.filter
