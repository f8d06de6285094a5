"""The Bloom filter of a sale's winning idempotency keys."""

import hashlib
import math
import secrets
import struct
from dataclasses import dataclass

from django.conf import settings

from inventory.store.scripts import SaleScript, sale_client, sale_key

# Four positions come straight from the digest. The textbook's ten would save a third of the
# bytes at the default rate, and cost every winner six more writes.
HASHES = 4
HEADER_BITS = 8
DIGEST_BYTES = 4 * HASHES
_WORDS = struct.Struct(f">{HASHES}I")
_FILTER = SaleScript("filter")


def key_digest(key: str) -> bytes:
    return hashlib.blake2b(key.encode(), digest_size=DIGEST_BYTES).digest()


def size_in_bits(capacity: int, false_positive_rate: float) -> int:
    bits = -HASHES * capacity / math.log(1 - false_positive_rate ** (1 / HASHES))
    return 8 * math.ceil(bits / 8)


@dataclass(frozen=True, slots=True)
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


def rebuild_filter(sale_id: int, *, winners: int) -> None:
    """Build the filter with room for `winners`, and for some more who buy returned units."""
    capacity = winners * 5 // 4 + 100
    bits = size_in_bits(capacity, settings.SECKILL_BLOOM_ERROR_RATE)
    build = f"b{secrets.token_hex(8)}"
    _FILTER(sale_id, build=build, bits=bits, capacity=capacity)
    earlier = BloomFilter(bytearray((HEADER_BITS + bits) // 8), bits)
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
