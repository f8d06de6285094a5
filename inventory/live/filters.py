"""The Bloom filter of a sale's winning keys, which lets a process refuse without asking Redis.

A key that is not in the filter has surely never won. One that is in it probably has, and goes to
Redis, which knows. So a false positive costs a round trip, and never changes an answer.

Redis keeps only the string `winners`, to which each batch appends its winners' digests and then a
mark of its own. A process builds its filter from that string, and afterwards reads only the new
end.
"""

import hashlib
import math
import struct

from django.conf import settings

DIGEST_BYTES = 8
HASHES = 4  # deploy/edge/seckill_flags.lua looks at the same positions.
_WORDS = struct.Struct("<II")
_SHA1 = hashlib.sha1(usedforsecurity=False)  # The edge needs a hash that nginx has.


def key_digest(key: str) -> bytes:
    digest = _SHA1.copy()  # A copy is quicker to make than a new one.
    digest.update(key.encode())
    return digest.digest()[:DIGEST_BYTES]


class BloomFilter:
    """A digest's two words give its positions: the first, and then the step between them."""

    def __init__(self, capacity: int) -> None:
        share_of_ones = settings.SECKILL_BLOOM_ERROR_RATE ** (1 / HASHES)
        self.capacity = capacity
        self.bitmap = bytearray(math.ceil(-HASHES * capacity / math.log(1 - share_of_ones) / 8))
        self.bits = 8 * len(self.bitmap) - 1  # An odd number shares fewer factors with a step.

    def __contains__(self, digest: bytes) -> bool:
        word, step = _WORDS.unpack(digest)
        for _ in range(HASHES):
            position = word % self.bits
            if not self.bitmap[position >> 3] & 1 << (position & 7):
                return False
            word += step
        return True

    def add_all(self, digests: bytes) -> None:
        bitmap, bits = self.bitmap, self.bits
        for word, step in _WORDS.iter_unpack(digests):
            for _ in range(HASHES):
                position = word % bits
                bitmap[position >> 3] |= 1 << (position & 7)
                word += step


def filter_for(winners_bytes: int) -> BloomFilter:
    """An empty filter for a `winners` of this length, with room for as many again."""
    return BloomFilter(2 * winners_bytes // DIGEST_BYTES + 100)
