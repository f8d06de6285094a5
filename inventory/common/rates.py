"""A rate such as `20/10s` is parsed here, so that settings and decorators spell it alike."""

import re
from typing import NamedTuple

_UNIT_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86400),
}
_RATE = re.compile(rf"(\d+)/(\d*)({'|'.join(_UNIT_SECONDS)})s?")


class Rate(NamedTuple):
    limit: int
    seconds: int

    @classmethod
    def parse(cls, text: str) -> "Rate":
        match = _RATE.fullmatch("".join(text.lower().split()))
        if match and not text.lower().strip().endswith("ms"):
            rate = cls(int(match[1]), int(match[2] or 1) * _UNIT_SECONDS[match[3]])
            if min(rate) > 0:
                return rate
        raise ValueError(f"{text!r} is not a rate. Write it like 5/s, 100/m or 20/10s.")
