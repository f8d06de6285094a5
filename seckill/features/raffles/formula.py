"""The rules by which anyone can repeat a raffle's draw. docs/raffles.md says what they prove."""

import hashlib
import math
from datetime import UTC, datetime, timedelta

# drand's quicknet signs a round every three seconds. Nobody can know a signature before its time.
QUICKNET = "52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971"
GENESIS_S, PERIOD_S = 1692803367, 3
BEACON_DELAY = timedelta(seconds=15)  # The list is published in this time, before its round.
LEAST_NOTICE = timedelta(seconds=3)  # A list is public for at least this long before its round.


def listed_sku(sku: str) -> str:
    """A line feed in a SKU would read as the end of its entry, so the list has a symbol for it."""
    return sku.replace("\n", "\N{SYMBOL FOR LINE FEED}")


def list_line(entry_id: object, quantity: int, sku: str) -> bytes:
    return f"{entry_id} {quantity} {sku}\n".encode()


def number_prefix(seed: str, list_hash: str, randomness: str) -> str:
    """An entry's number is the SHA-256 of this text and its ID. The lowest number goes first."""
    return f"{seed}:{list_hash}:{randomness}:"


def randomness_of(signature: str) -> str:
    """A draw without a beacon has neither a signature nor any randomness."""
    return signature and hashlib.sha256(bytes.fromhex(signature)).hexdigest()


def round_after(time: datetime) -> int:
    """Return the first round that comes BEACON_DELAY or more after this time."""
    return math.ceil(((time + BEACON_DELAY).timestamp() - GENESIS_S) / PERIOD_S) + 1


def round_for(draw_at: datetime, published_at: datetime) -> int:
    """Return the planned round, or a later one if the list came when that might have been known."""
    planned = round_after(draw_at)
    is_late = time_of(planned) < published_at + LEAST_NOTICE
    return round_after(published_at) if is_late else planned


def time_of(beacon_round: int) -> datetime:
    return datetime.fromtimestamp(GENESIS_S + PERIOD_S * (beacon_round - 1), UTC)
