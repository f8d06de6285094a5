"""Order IDs: where they come from, and which texts can be one."""

from django.conf import settings

from idgen import IdGenerator
from idgen.lease import REGISTRY_KEY
from inventory.redis.topology import topology_at

MAX_ID = 2**63 - 1  # PostgreSQL's bigint.
_MAX_DIGITS = len(str(MAX_ID))
ID_PATTERN = f"[0-9]{{1,{_MAX_DIGITS}}}"


def parse_id(text: str) -> int | None:
    """The number, in any script's digits, if PostgreSQL can be asked for it."""
    digits = text.strip()
    fits = digits.isdecimal() and len(digits) <= _MAX_DIGITS and int(digits) <= MAX_ID
    return int(digits) if fits else None


def new_id_generator() -> IdGenerator:
    registry = topology_at(settings.LEASE_REDIS)
    return IdGenerator(
        lambda: registry.client(REGISTRY_KEY),
        layout=settings.SECKILL_ID_LAYOUT,
        datacenter=settings.SECKILL_ID_DATACENTER,
        worker=settings.SECKILL_ID_WORKER,
    )
