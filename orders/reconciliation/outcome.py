"""A `Repair` tells its caller what was done to make Redis agree about one sale."""

from enum import Enum
from typing import NamedTuple


class Result(Enum):
    """Each value is how `seckill reconcile` words it."""

    IN_ORDER = "in order"
    MENDED = "mended"
    REBUILT = "rebuilt"
    LOADED = "loaded"
    DRAFT = "a draft"
    ARCHIVED = "archived"
    NO_ROOM = "not loaded: it has ended, and Redis has no room for it"


class Repair(NamedTuple):
    result: Result
    added: int = 0  # The units that a mend put on sale.
    taken: int = 0  # The units that a mend took off sale, from other variants.

    def __str__(self) -> str:
        drift = " and ".join(f"{units:+d}" for units in (self.added, -self.taken) if units)
        return f"{self.result.value} by {drift} units" if drift else self.result.value
