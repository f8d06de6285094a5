"""A sale in Redis. Nothing else names a sale's keys. Each Lua script lies beside its caller."""


class SaleMissing(Exception):
    """Redis does not hold all of this sale. It may be unknown, lost, loading or archived."""
