"""The sold-out flag: a short lease on answering "sold out" from memory.

Redis admits no new winner while any lease lasts, so the filter copied with it is complete.
"""

import time
from dataclasses import dataclass

from inventory.bloom import BloomFilter

LEASE_MS = 500
RENEW_BEFORE_S = 0.15
FORGET_AFTER_S = 60


@dataclass(slots=True)
class Flag:
    filter: BloomFilter
    version: str
    until: float
    renew_at: float


class Flags:
    def __init__(self) -> None:
        self._flags: dict[int, Flag] = {}

    def live(self, sale_id: int, now: float) -> Flag | None:
        flag = self._flags.get(sale_id)
        return flag if flag and now < flag.until else None

    def version(self, sale_id: int) -> str:
        flag = self._flags.get(sale_id)
        return flag.version if flag else ""

    def grant(
        self,
        sale_id: int,
        sent_at: float,
        lease_ms: int,
        version: bytes,
        bits: int,
        bitmap: bytes | None,
    ) -> None:
        """Timed from before the call was sent, the lease ends here before it does in Redis."""
        if bitmap is not None:
            winners = BloomFilter(bytearray(bitmap.ljust(1 + bits // 8, b"\xff")), bits)
        elif self.version(sale_id) == version.decode():
            winners = self._flags[sale_id].filter
        else:
            return
        until = sent_at + lease_ms / 1000
        self._flags[sale_id] = Flag(winners, version.decode(), until, until - RENEW_BEFORE_S)

    def forget_old(self) -> None:
        oldest = time.monotonic() - FORGET_AFTER_S
        self._flags = {sale: flag for sale, flag in self._flags.items() if flag.until > oldest}
