"""Redis keeps a copy of what buyers may know of a sale, so the gate needs no PostgreSQL."""

import hashlib
import hmac
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, cast

import msgspec
from django.utils import timezone

from inventory.common.errors import Code, Problem
from inventory.common.money import format_amount
from inventory.live.keys import SaleOperation, SaleScript
from inventory.models import EntryRule, Sale
from inventory.redis.batcher import MAX_BATCH, Batcher, Call
from inventory.slots import Slot, on_sale
from inventory.states import public_state

SNAPSHOT_LIFETIME_S = 0.2


class PublicSale(msgspec.Struct):
    fields: dict[str, object]
    starts_at: datetime
    closes_at: datetime
    draw_closes_at: datetime
    paused: bool
    entry: str
    seed: str
    variants: list[tuple[int, dict[str, object]]]  # Each variant comes with its number.
    slots: list[Slot] = []
    campaign: int | None = None

    @classmethod
    def of(cls, sale: Sale) -> "PublicSale":
        money = partial(format_amount, currency=sale.currency)
        fields: dict[str, object] = {
            "id": sale.pk,
            "external_id": sale.external_id,
            "goods": sale.goods_id,
            "name": sale.name,
            "description": sale.goods.description,
            "picture_url": sale.goods.picture_url,
            "price": money(sale.price),
            "list_price": None if sale.list_price is None else money(sale.list_price),
            "currency": sale.currency,
            "stock": sale.stock,
            "starts_at": sale.starts_at.astimezone(UTC),
            "ends_at": sale.closes_at.astimezone(UTC),
            "per_buyer_limit": sale.per_buyer_limit,
            "max_holds_per_buyer": sale.max_holds_per_buyer,
            "presale": sale.required_claim is not None,
            "payment_window_seconds": sale.payment_window_seconds,
            "late_payment": sale.late_payment,
            "entry": sale.entry,
            "admit_per_second": sale.admit_per_second,
            "draw_at": sale.draw_at and sale.draw_at.astimezone(UTC),
            "draw_state": str(sale.draw_state) if sale.draw_at else None,
            "beacon": sale.has_beacon,
            "waiting_list": sale.waiting_list,
            "offer_window_seconds": sale.offer_window_seconds,
            "needs_address": sale.needs_address,
        }
        times = (sale.starts_at, sale.closes_at, sale.first_opens_at)
        variants = [
            (variant.number, variant.describe() | {"price": money(variant.price)})
            for variant in sale.variants.all()
        ]
        rest: Any = sale.paused, str(sale.entry), sale.seed, variants, sale.slots, sale.campaign_id
        return cls(fields, *times, *rest)

    def document(self, remaining: Mapping[int, int], now: datetime) -> dict[str, object]:
        """`remaining` is by variant number, and includes what is withheld for later slots."""
        is_room, total = self.entry == EntryRule.QUEUE, sum(remaining.values())
        if now < self.closes_at:
            total = on_sale(self.slots, cast(int, self.fields["stock"]), total, now)
        is_drawn = (
            now >= self.draw_closes_at if is_room else self.fields.get("draw_state") == "drawn"
        )
        return {
            **self.fields,
            "variants": [
                shown | {"remaining": min(total, remaining.get(number, 0))}
                for number, shown in self.variants
            ],
            "slots": list(map(msgspec.structs.asdict, self.slots)),
            "campaign": self.campaign,
            "state": public_state(self, total, now),
            "paused": self.paused,
            "remaining": total,
            "server_time": now,
            "seed_hash": seed_hash(self.seed)
            if is_room or self.entry == EntryRule.RAFFLE
            else None,
            "seed": self.seed if is_drawn else None,
        }


def stored_document(sale: Sale) -> dict[str, object]:
    """Describe a sale from PostgreSQL, so `remaining` still includes the units of claims."""
    return PublicSale.of(sale).document(stored_remaining(sale), timezone.now())


def stored_remaining(sale: Sale) -> dict[int, int]:
    return {variant.number: variant.free for variant in sale.variants.all()}


def seed_hash(seed: str) -> str:
    return hashlib.sha256(seed.encode()).hexdigest()


class Snapshot(NamedTuple):
    sale: PublicSale
    remaining: dict[int, int]
    redis_ms: int
    read_at: float

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.read_at

    def document(self) -> dict[str, object]:
        """The document has the time by Redis's clock, which is the one that opens the sale."""
        now = datetime.fromtimestamp(round(self.redis_ms / 1000 + self.age_s, 3), UTC)
        return self.sale.document(self.remaining, now)


class Snapshots(SaleOperation):
    """Each sale's public state, read from Redis a few times a second at most."""

    script = SaleScript("snapshot")

    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher
        self.latest: dict[int, Snapshot] = {}

    async def get(self, sale_id: int) -> Snapshot:
        snapshot = self.latest.get(sale_id)
        if snapshot and snapshot.age_s < SNAPSHOT_LIFETIME_S:
            return snapshot
        return await self.read(sale_id)

    async def read(self, sale_id: int) -> Snapshot:
        return await self._batcher.submit(self, sale_id, None)

    async def sale_with(self, entry: EntryRule, sale_id: int) -> PublicSale:
        sale = (await self.get(sale_id)).sale
        if sale.entry != entry:
            raise Problem(Code.NOT_FOUND, f"This sale's entry rule is {sale.entry}.")
        return sale

    def clear(self) -> None:
        self.latest.clear()

    def answers(self, sale_id: int, reply: Any, call: Call) -> list[Any]:
        remaining, redis_ms, public_sale = reply
        # A snapshot is dated on arrival, so it never runs ahead of Redis and shows a seed early.
        sale = msgspec.json.decode(public_sale, type=PublicSale)
        snapshot = Snapshot(sale, dict(enumerate(remaining)), redis_ms, time.monotonic())
        self.latest[sale_id] = snapshot
        return [snapshot] * MAX_BATCH


def draw_number(seed: str, buyer: str) -> int:
    """The number has 52 bits, which fit a Redis score exactly. The lowest number goes first."""
    return int(hmac.digest(seed.encode(), buyer.encode(), "sha256").hex()[:13], 16)
