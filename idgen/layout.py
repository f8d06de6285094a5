"""An ID packs a time, a datacenter, a worker and a sequence number into one integer.

The time takes the highest bits, so IDs sort by age.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from idgen.errors import ClockError

ID_BITS = 63  # The sign bit stays clear, so an ID fits PostgreSQL's bigint.


class Parts(NamedTuple):
    time: datetime
    datacenter: int
    worker: int
    sequence: int


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A layout gives an ID's epoch and field widths, from the highest bits to the lowest."""

    epoch_ms: int = 1_735_689_600_000  # 2025-01-01T00:00:00Z
    time_bits: int = 41
    datacenter_bits: int = 5
    worker_bits: int = 5
    sequence_bits: int = 12

    def __post_init__(self) -> None:
        widths = (self.time_bits, self.datacenter_bits, self.worker_bits, self.sequence_bits)
        if min(widths) < 0 or sum(widths) != ID_BITS:
            raise ValueError(f"The four widths must add up to {ID_BITS} bits, not {widths}.")

    def decode(self, value: int) -> Parts:
        if not 0 <= value < 1 << ID_BITS:
            raise ValueError(f"{value} is not an ID: IDs run from 0 to 2^{ID_BITS} - 1.")
        rest, sequence = divmod(value, 1 << self.sequence_bits)
        rest, worker = divmod(rest, 1 << self.worker_bits)
        elapsed_ms, datacenter = divmod(rest, 1 << self.datacenter_bits)
        time = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=self.epoch_ms + elapsed_ms)
        return Parts(time, datacenter, worker, sequence)

    def first_id(self, unix_ms: int, node: int) -> int:
        """Return the ID with sequence 0 for this millisecond and node."""
        elapsed_ms = unix_ms - self.epoch_ms
        if elapsed_ms < 0:
            raise ClockError(f"The clock is {-elapsed_ms} ms before the ID epoch.")
        if elapsed_ms >> self.time_bits:
            raise ClockError(f"The time since the epoch no longer fits {self.time_bits} bits.")
        return (elapsed_ms << self.datacenter_bits + self.worker_bits | node) << self.sequence_bits

    def nodes(self, datacenter: int | None, worker: int | None) -> range:
        """Return the node numbers with this datacenter and worker, where None means any."""
        for name, number, bits in (
            ("datacenter", datacenter, self.datacenter_bits),
            ("worker", worker, self.worker_bits),
        ):
            if number is not None and not 0 <= number < 1 << bits:
                raise ValueError(f"The {name} must be from 0 to {(1 << bits) - 1}, not {number}.")
        workers = 1 << self.worker_bits
        nodes = range(workers << self.datacenter_bits)
        if datacenter is not None:
            nodes = nodes[datacenter * workers : (datacenter + 1) * workers]
        return nodes if worker is None else nodes[worker::workers]
