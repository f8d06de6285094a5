"""A sale in Redis, where the crowd's purchases are decided.

Each change is one Lua script, which lies beside the module that calls it. The functions that
several scripts share are in lib/. Start with reserve.lua.
"""


class SaleMissing(Exception):
    """Redis does not have all of this sale. It may be unknown, lost, loading or archived."""
