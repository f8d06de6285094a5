"""64-bit Snowflake IDs whose node numbers are leased from Redis. Needs no Django."""

from idgen.errors import ClockError, IdError, LeaseError
from idgen.generator import IdGenerator
from idgen.layout import Layout, Parts

__all__ = ["ClockError", "IdError", "IdGenerator", "Layout", "LeaseError", "Parts"]
