"""The flag: a short lease on refusing from memory, since a sale is sold out or closed.

With it comes a Bloom filter of the sale's winning idempotency keys, so that a winner who retries
is never refused. Redis admits no new winner while any lease lasts, so that copy is complete.
A flag is for a whole sale, or for one variant. That one needs no new copy when others have winners.
"""

import hashlib
import math
import secrets
import struct
import time
from collections.abc import Sequence
from dataclasses import dataclass

from django.conf import settings

from inventory.common.errors import Code
from inventory.live.keys import SaleScript, sale_client, sale_key

WHOLE_SALE = ""  # In place of a SKU.
LEASE_MS = 500
RENEW_BEFORE_S = 0.15
FORGET_AFTER_S = 60

# Four positions come straight from the digest. The textbook's ten would save a third of the
# bytes at the default rate, and cost every winner six more writes.
HASHES = 4
HEADER_BITS = 8
DIGEST_BYTES = 4 * HASHES
_WORDS = struct.Struct(f">{HASHES}I")
_BLAKE = hashlib.blake2b(digest_size=DIGEST_BYTES)
_FILTER = SaleScript("build_filter")


def key_digest(key: str) -> bytes:
    digest = _BLAKE.copy()  # Twice as quick as making one.
    digest.update(key.encode())
    return digest.digest()


def words_of(digests: Sequence[bytes]) -> tuple[int, ...]:
    return struct.unpack(f">{HASHES * len(digests)}I", b"".join(digests))


def size_in_bits(capacity: int, false_positive_rate: float) -> int:
    bits = -HASHES * capacity / math.log(1 - false_positive_rate ** (1 / HASHES))
    return 8 * math.ceil(bits / 8)


@dataclass(slots=True)
class BloomFilter:
    """A Redis bitmap: one header byte, then `bits` bits, the highest of each byte first."""

    bitmap: bytearray
    bits: int

    def __contains__(self, digest: bytes) -> bool:
        for word in _WORDS.unpack(digest):
            position = HEADER_BITS + word % self.bits
            if not self.bitmap[position >> 3] & 128 >> (position & 7):
                return False
        return True

    def add(self, digest: bytes) -> None:
        for word in _WORDS.unpack(digest):
            position = HEADER_BITS + word % self.bits
            self.bitmap[position >> 3] |= 128 >> (position & 7)


def empty_filter(winners: int) -> tuple[BloomFilter, int]:
    """A filter and its capacity: `winners`, and some more who buy returned units."""
    capacity = winners * 5 // 4 + 100
    bits = size_in_bits(capacity, settings.SECKILL_BLOOM_ERROR_RATE)
    return BloomFilter(bytearray((HEADER_BITS + bits) // 8), bits), capacity


def rebuild_filter(sale_id: int, *, winners: int) -> None:
    """Needs no lock. Does nothing while another process is at it."""
    earlier, capacity = empty_filter(winners)
    build, lease_ms = f"b{secrets.token_hex(8)}", 5000 + winners // 50
    if not _FILTER(sale_id, build=build, bits=earlier.bits, capacity=capacity, lease_ms=lease_ms):
        return
    for field, _ in sale_client(sale_id).hscan_iter(sale_key(sale_id, "keys"), count=2000):
        if field:
            earlier.add(bytes.fromhex(field[: 2 * DIGEST_BYTES].decode()))
    _FILTER(sale_id, bytes(earlier.bitmap), build=build)


def read_filter(sale_id: int) -> BloomFilter | None:
    """The sale's filter, unless it is missing or being built."""
    bitmap = sale_client(sale_id).get(sale_key(sale_id, "filter"))
    if not isinstance(bitmap, bytes) or len(bitmap) < 2 or not bitmap[0] & 128:
        return None
    return BloomFilter(bytearray(bitmap), 8 * len(bitmap) - HEADER_BITS)


@dataclass(slots=True)
class Flag:
    code: Code
    winners: BloomFilter
    version: str
    until: float
    renew_at: float


class Flags:
    """Each sale's flags, by SKU. They share its latest filter, which has all earlier winners."""

    def __init__(self) -> None:
        self._flags: dict[tuple[int, str], Flag] = {}
        self._filters: dict[int, BloomFilter] = {}

    def live(self, sale_id: int, sku: str, now: float) -> Flag | None:
        flag = self._flags.get((sale_id, sku))
        return flag if flag and now < flag.until else None

    def version(self, sale_id: int, sku: str) -> str:
        flag = self._flags.get((sale_id, sku))
        return flag.version if flag else ""

    def grant(
        self,
        sale_id: int,
        sent_at: float,
        code: bytes,
        lease_ms: int,
        versions: list[tuple[bytes, bytes]],
        bits: int,
        bitmap: bytes | None,
    ) -> None:
        """Timed from before the call was sent, the lease ends here before it does in Redis."""
        if bitmap is not None:
            whole = bytearray(bitmap.ljust(1 + bits // 8, b"\xff"))
            winners = self._filters.setdefault(sale_id, BloomFilter(whole, bits))
            winners.bitmap, winners.bits = whole, bits  # For the sale's other flags as well.
        until = sent_at + lease_ms / 1000
        # A lease that the clock cut short has no successor.
        renew_at = until - RENEW_BEFORE_S if lease_ms >= LEASE_MS else until
        for sku, version in ((sku.decode(), version.decode()) for sku, version in versions):
            if bitmap is not None or self.version(sale_id, sku) == version:
                self._flags[sale_id, sku] = Flag(
                    Code(code.decode()), self._filters[sale_id], version, until, renew_at
                )

    def forget_old(self) -> None:
        oldest = time.monotonic() - FORGET_AFTER_S
        self._flags = {key: flag for key, flag in self._flags.items() if flag.until > oldest}
        self._filters = {sale_id: self._filters[sale_id] for sale_id, _ in self._flags}
