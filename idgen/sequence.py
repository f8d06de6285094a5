"""A sequence numbers the IDs within each millisecond.

It keeps a time of its own that never goes back, so a clock that steps back repeats no ID.
"""

import time
from collections.abc import Callable

from idgen.errors import ClockError, LeaseError
from idgen.layout import Layout
from idgen.lease import Grant

MAX_ROLLBACK_MS = 1000


class Sequence:
    """A sequence is not thread-safe, so the generator calls it under a lock."""

    def __init__(self, layout: Layout, clock_ms: Callable[[], int]) -> None:
        self._layout = layout
        self._clock_ms = clock_ms
        self._size = 1 << layout.sequence_bits
        self._used = 0
        self.last_ms = 0

    def take(self, count: int, grant: Grant) -> range:
        """Return at least one and at most `count` consecutive IDs."""
        now_ms = self._clock_ms()
        at_ms, used = self.last_ms, self._used
        if at_ms <= grant.after_ms:
            at_ms, used = grant.after_ms, self._size
        if used == self._size:
            now_ms = self._wait_out(at_ms)
        if now_ms > at_ms:
            at_ms, used = now_ms, 0
        elif used == self._size:
            # The clock is behind. Borrowing the next millisecond needs no waiting loop.
            at_ms, used = at_ms + 1, 0
        if at_ms - now_ms > MAX_ROLLBACK_MS:
            raise ClockError(
                f"The clock is {at_ms - now_ms} ms behind IDs that node {grant.node} has issued; "
                f"at most {MAX_ROLLBACK_MS} ms is ridden out."
            )
        first = self._layout.first_id(at_ms, grant.node)
        if at_ms > grant.until_ms:
            raise LeaseError(f"The clock has passed the lease on node {grant.node}.")
        self.last_ms, self._used = at_ms, min(self._size, used + count)
        return range(first + used, first + self._used)

    def _wait_out(self, at_ms: int) -> int:
        """Wait for `at_ms` to pass, but only briefly, since the clock may stand still."""
        for _ in range(10):
            if self._clock_ms() != at_ms:
                break
            time.sleep(0.0001)
        return self._clock_ms()
