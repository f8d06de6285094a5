"""Order IDs come from `idgen`, since a buyer gets one before PostgreSQL stores the order."""

import time

from django.conf import settings

from idgen import IdGenerator
from idgen.generator import system_clock_ms
from idgen.lease import REGISTRY_KEY
from inventory.redis.topology import topology_at

MAX_ID = 2**63 - 1  # This is the largest value of PostgreSQL's bigint.
_MAX_DIGITS = len(str(MAX_ID))
ID_PATTERN = f"[0-9]{{1,{_MAX_DIGITS}}}"


def parse_id(text: str) -> int | None:
    """Read a number in any script's digits. Return None unless it fits PostgreSQL's bigint."""
    digits = text.strip()
    fits = digits.isdecimal() and len(digits) <= _MAX_DIGITS and int(digits) <= MAX_ID
    return int(digits) if fits else None


class SteadyClock:
    """After the system's clock has stepped back, this one runs at half speed until they meet.

    The generator would otherwise issue no ID, and so allow no purchase, for the length of the step.
    """

    def __init__(self) -> None:
        self._last_agreed = 0, time.monotonic()

    def __call__(self) -> int:
        now_ms, (then_ms, then) = system_clock_ms(), self._last_agreed
        if now_ms < (slowed_ms := then_ms + int((time.monotonic() - then) * 1000 / 2)):
            return slowed_ms
        self._last_agreed = now_ms, time.monotonic()
        return now_ms


def new_id_generator() -> IdGenerator:
    registry = topology_at(settings.LEASE_REDIS)
    return IdGenerator(
        lambda: registry.client(REGISTRY_KEY),
        layout=settings.SECKILL_ID_LAYOUT,
        datacenter=settings.SECKILL_ID_DATACENTER,
        worker=settings.SECKILL_ID_WORKER,
        clock_ms=SteadyClock(),
    )
