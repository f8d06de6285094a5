"""The waiting room's draw. docs/entry.md gives the formula for others to check."""

import hmac


def draw_number(seed: str, buyer: str) -> int:
    """52 bits, which a Redis score holds exactly. The lowest number goes first."""
    return int(hmac.digest(seed.encode(), buyer.encode(), "sha256").hex()[:13], 16)
