"""Each sale's public state, read from Redis a few times a second at most."""

import time
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from inventory.card import Card
from inventory.store.lane import MAX_BATCH, Operation
from inventory.store.lanes import Lanes
from inventory.store.scripts import SaleScript

LIFETIME_S = 0.2


class Snapshot(NamedTuple):
    card: Card
    remaining: int
    redis_ms: int
    read_at: float

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.read_at

    def document(self) -> dict[str, object]:
        """With the time by Redis's clock, which is the one that opens the sale."""
        now = datetime.fromtimestamp(round(self.redis_ms / 1000 + self.age_s, 3), UTC)
        return self.card.document(self.remaining, now)


class Snapshots(Operation):
    script = SaleScript("snapshot")

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._latest: dict[int, Snapshot] = {}

    async def get(self, sale_id: int) -> Snapshot:
        snapshot = self._latest.get(sale_id)
        if snapshot and snapshot.age_s < LIFETIME_S:
            return snapshot
        return await self._lanes.submit(self, sale_id, None)

    def clear(self) -> None:
        self._latest.clear()

    def answers(self, sale_id: int, reply: Any, sent_at: float) -> list[Any]:
        remaining, redis_ms, card = reply
        # Dated on arrival, its clock never runs ahead of Redis's: the seed is not shown early.
        snapshot = Snapshot(
            msgspec.json.decode(card, type=Card), remaining, redis_ms, time.monotonic()
        )
        self._latest[sale_id] = snapshot
        return [snapshot] * MAX_BATCH
