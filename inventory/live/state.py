"""A sale's state in Redis: its settings and its counters.

These functions block, so they are for workers, beat and Django's threads. Most of them run one Lua
script, which is safe to run twice, and raise SaleMissing if the sale is not loaded.
"""

import contextlib
import logging
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec
from redis import RedisError

from inventory.live import SaleMissing
from inventory.live.claims import Batch, parse_batches
from inventory.live.filters import key_digest
from inventory.live.flags import LEASE_MS
from inventory.live.keys import SaleScript, sale_client, sale_key
from inventory.live.public_sale import PublicSale
from inventory.models import Sale, sku_key
from inventory.presale import Requirement
from inventory.redis.topology import connect, topology

logger = logging.getLogger(__name__)

_APPLY_MOVEMENTS = SaleScript("apply_movements", "counts", "records")
_CLOSE = SaleScript("close")
_CORRECT_STOCK = SaleScript("correct_stock", "counts")
_COUNTERS = SaleScript("counters", "batches", "counts", "records", "turns", "waits")
_DROP = SaleScript("drop", "turns")
_ERASE = SaleScript("erase", "records", "turns")
_REVIVE = SaleScript("revive", "counts", "records", "turns")
_SETTINGS = SaleScript("settings")
_SHORTEN_WAITS = SaleScript("shorten_waits", "waits")
_WITHDRAW = SaleScript("withdraw", "counts")
SCAN_KEYS = 2000
MOVEMENT_FIELDS = ("number", "kind", "variant", "units", "buyer", "allowance", "is_kept")


class VariantCounters(msgspec.Struct):
    left: int
    queued: int


class Counters(msgspec.Struct):
    by_variant: list[VariantCounters]
    left: int
    queued: int  # The units of the claims in the stream.
    claims: int
    cursor: int  # The number of the last movement of the ledger that Redis has applied.
    settled: int
    revived: int
    revision: int
    keys_intact: bool  # Whether none of the sale's keys was lost.
    waiting: int
    backlog_age_ms: int
    waits_too_long: bool  # Whether Redis's clock has stepped back since a lease began.

    def have_history_of(self, sale: Sale) -> bool:
        """Whether Redis has seen the same orders, movements and revisions as this row."""
        seen = (self.settled, self.revived, self.cursor, self.revision)
        return self.keys_intact and seen == (
            sale.settled,
            sale.revived,
            sale.ledger_head,
            sale.revision,
        )


def read_counters(sale_id: int) -> Counters:
    return read_counters_and_head(sale_id, head_bytes=0)[0]


def read_counters_and_head(sale_id: int, *, head_bytes: int) -> tuple[Counters, list[Batch]]:
    figures, head = _COUNTERS(sale_id, head_bytes=head_bytes, lease_ms=LEASE_MS)
    try:
        return msgspec.json.decode(figures, type=Counters), parse_batches(head)
    except msgspec.ValidationError as error:
        raise SaleMissing(sale_id) from error


def is_loaded(sale_id: int) -> bool:
    return bool(sale_client(sale_id).hexists(sale_key(sale_id), "loaded"))


def encode_settings(sale: Sale) -> dict[str, object]:
    public_sale = PublicSale.of(sale)
    skus = {sku_key(str(shown["sku"])): number for number, shown in public_sale.variants}
    requirement = sale.required_claim and Requirement.of(sale.required_claim)
    fields = {
        "revision": sale.revision,
        "starts_ms": _ms(sale.starts_at),
        "ends_ms": 0 if sale.closed_at else _ms(sale.ends_at),  # Ended is final on any clock.
        "draw_closes_ms": _ms(sale.first_opens_at),
        "paused": int(sale.paused),
        "limit": sale.per_buyer_limit,
        "entry": str(sale.entry),
        "admit_rate": sale.admit_per_second,
        "max_orders": sale.max_holds_per_buyer or 0,
        "requirement": msgspec.json.encode(requirement).decode() if requirement else "",
        "variants": len(skus),
        "skus": msgspec.json.encode(skus).decode() if any(skus) else "",
    }
    return {"fields": fields, "public": msgspec.json.encode(public_sale).decode()}


def push_settings(sale: Sale) -> float:
    """Returns the seconds until every web process answers by them."""
    return _SETTINGS(sale.pk, settings=encode_settings(sale)) / 1000


def shorten_waits(sale_id: int) -> None:
    _SHORTEN_WAITS(sale_id, lease_ms=LEASE_MS)


def apply_movements(sale_id: int, movements: Sequence[tuple[object, ...]]) -> int:
    """Returns the number of the last ledger movement that Redis has applied."""
    return _APPLY_MOVEMENTS(sale_id, movements=movements)


def withdraw(sale_id: int, variant: int, units: int) -> int:
    """Takes all of these units off sale, or none. Returns how many were there to take."""
    return _WITHDRAW(sale_id, variant=variant, units=units, token=f"w{secrets.token_hex(8)}")


def take_for_revival(sale: Sale, buyer: str, variant: int, quantity: int) -> bool:
    """Raises SaleMissing unless Redis is in step with this locked sale."""
    taken = _REVIVE(
        sale.pk,
        buyer=buyer,
        variant=variant,
        quantity=quantity,
        revived=sale.revived,
        cursor=sale.ledger_head,
    )
    return taken == 1


def erase(sale_id: int, buyer: str, *, alias: str, held: int, keys: Mapping[int, str]) -> None:
    """`keys` has the idempotency key of each of the buyer's orders, by ID."""
    digests = {order_id: key_digest(key).hex() for order_id, key in keys.items()}
    _ERASE(sale_id, buyer=buyer, alias=alias, held=held, digests=digests)


def correct_stock(sale: Sale) -> tuple[int, int]:
    """Returns the units that had to be added to some variants, and taken from others."""
    return _CORRECT_STOCK(
        sale.pk,
        unsold=sale.free_by_variant,
        cursor=sale.ledger_head,
        settled=sale.settled,
        lease_ms=LEASE_MS,
    )


def primary_of(sale_id: int) -> str:
    return topology().locate(sale_key(sale_id))


def scan_sales(primary: str, cursor: int) -> tuple[int, list[int]]:
    """Takes one step of a walk over the sales on a primary. The cursor 0 starts it, and ends it."""
    pattern = sale_key(0, "state*").replace("0", "*")
    found: Any = connect(primary).scan(cursor, pattern, SCAN_KEYS)
    names = (re.fullmatch(rb"seckill:\{sale:(\d+)\}:state(:3)?", key) for key in found[1])
    return found[0], list({int(name[1]) for name in names if name})


def exists(sale_id: int) -> bool:
    """Whether Redis has the sale, open or not, and in any format."""
    return bool(sale_client(sale_id).exists(sale_key(sale_id), sale_key(sale_id, "state")))


def close(sale_id: int) -> bool:
    return bool(_CLOSE(sale_id))


def drop(sale_id: int, *, keep_claims: bool = True) -> bool:
    return bool(_DROP(sale_id, keep_claims=keep_claims))


@contextlib.contextmanager
def or_left_to_the_sweep(sale_id: int) -> Iterator[None]:
    """Wraps a copy of what PostgreSQL has committed. If that fails, the sweep repeats it."""
    try:
        yield
    except (RedisError, SaleMissing) as error:
        logger.warning("Sale %s is not yet up to date in Redis: %r", sale_id, error)


def _ms(time: datetime) -> int:
    return int(time.timestamp() * 1000)
