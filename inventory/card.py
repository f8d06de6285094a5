"""What buyers may know of a sale. Redis keeps a copy, so the gate needs no PostgreSQL."""

import hashlib
from datetime import UTC, datetime

import msgspec

from inventory.models import Entry, Sale

STATES = ("scheduled", "open", "sold_out", "paused", "ended")


class Card(msgspec.Struct):
    fields: dict[str, object]
    starts_at: datetime
    closes_at: datetime
    draw_closes_at: datetime
    paused: bool
    entry: str
    seed: str

    @classmethod
    def of(cls, sale: Sale) -> "Card":
        fields: dict[str, object] = {
            "id": sale.pk,
            "goods": sale.goods_id,
            "name": sale.name,
            "description": sale.goods.description,
            "picture_url": sale.goods.picture_url,
            "price": f"{sale.price:.2f}",
            "currency": sale.currency,
            "stock": sale.stock,
            "starts_at": sale.starts_at.astimezone(UTC),
            "ends_at": sale.closes_at.astimezone(UTC),
            "per_buyer_limit": sale.per_buyer_limit,
            "payment_window_seconds": sale.payment_window_seconds,
            "entry": sale.entry,
            "admit_per_second": sale.admit_per_second,
        }
        times = (sale.starts_at, sale.closes_at, sale.first_opens_at)
        return cls(fields, *times, sale.paused, str(sale.entry), sale.seed)

    def state(self, remaining: int, now: datetime) -> str:
        if now >= self.closes_at:
            return "ended"
        if now < self.starts_at:
            return "scheduled"
        if self.paused:
            return "paused"
        return "open" if remaining > 0 else "sold_out"

    def document(self, remaining: int, now: datetime) -> dict[str, object]:
        drawn = self.entry == Entry.QUEUE
        return {
            **self.fields,
            "state": self.state(remaining, now),
            "remaining": remaining,
            "server_time": now,
            "seed_hash": seed_hash(self.seed) if drawn else None,
            "seed": self.seed if drawn and now >= self.draw_closes_at else None,
        }


def seed_hash(seed: str) -> str:
    return hashlib.sha256(seed.encode()).hexdigest()
