"""This package makes 64-bit Snowflake IDs, and needs no Django.

Each process leases its node number from Redis, so no two processes issue the same ID.
"""

from idgen.errors import ClockError, IdError, LeaseError
from idgen.generator import IdGenerator
from idgen.layout import Layout, Parts

__all__ = ["ClockError", "IdError", "IdGenerator", "Layout", "LeaseError", "Parts"]
