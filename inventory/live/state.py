"""A sale's state in Redis: its settings and its counters.

These functions block, so they are for workers, beat and Django's threads. Most of them run one Lua
script, and raise SaleMissing if the sale is not loaded.
"""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import msgspec
from redis import RedisError

from inventory.journal.chains import chain_of
from inventory.journal.links import KnownHead, Position
from inventory.live import SaleMissing
from inventory.live.chain import run_as_a_link
from inventory.live.flags import LEASE_MS
from inventory.live.keys import (
    STATE_PATTERN,
    SaleScript,
    campaign_key,
    locate,
    sale_and_chain_of,
    sale_key,
)
from inventory.live.public_sale import PublicSale
from inventory.models import Sale, sku_key
from inventory.presale import Requirement
from inventory.redis.topology import connect, topology
from inventory.slots import withheld

logger = logging.getLogger(__name__)

_APPLY_MOVEMENTS = SaleScript("apply_movements")
_CLOSE = SaleScript("close")
_CORRECT_STOCK = SaleScript("correct_stock")
_COUNTERS = SaleScript("counters")
_DROP = SaleScript("drop")
_REVIVE = SaleScript("revive")
_SETTINGS = SaleScript("settings")
_SHORTEN_WAITS = SaleScript("shorten_waits")
_STATUS = SaleScript("status")
_WITHDRAW = SaleScript("withdraw")
SCAN_KEYS = 2000
MOVEMENT_FIELDS = ("number", "variant", "units", "buyer", "allowance", "is_kept")


class Counters(msgspec.Struct):
    left: int
    left_by_variant: list[int]
    accepted: int  # Every purchase that has won, whether or not it is an order yet.
    settled: int  # Redis was last told that this many of them are orders.
    committed: int  # The number of the last link that Redis knows to be committed.
    cursor: int  # The number of the last movement of the ledger that Redis has applied.
    revision: int
    has_head: bool  # Whether the chain has the head that it was compared with.
    keys_intact: bool  # Whether none of the sale's keys was lost.
    waiting: int
    waits_too_long: bool  # Whether Redis's clock has stepped back since a lease began.


def read_counters(sale_id: int) -> Counters:
    return read_counters_and_position(sale_id, None)[0]


def read_counters_and_position(sale_id: int, head: KnownHead | None) -> tuple[Counters, Position]:
    figures, position = _COUNTERS(sale_id, head=head or False, lease_ms=LEASE_MS)
    try:
        return msgspec.json.decode(figures, type=Counters), Position(*position)
    except msgspec.ValidationError as error:
        raise SaleMissing(sale_id) from error


def is_loaded(sale_id: int) -> bool:
    return _STATUS(sale_id) == b"loaded"


def is_being_loaded(sale_id: int) -> bool:
    return _STATUS(sale_id) == b"loading"


def encode_settings(sale: Sale) -> dict[str, object]:
    public_sale = PublicSale.of(sale)
    skus = {sku_key(str(shown["sku"])): number for number, shown in public_sale.variants}
    requirement = sale.required_claim and Requirement.of(sale.required_claim)
    slots = [
        (_ms(slot.starts_at), _ms(slot.ends_at), units)
        for slot, units in zip(sale.slots, withheld(sale.slots, sale.stock), strict=True)
    ]
    # A purchase reads all of these, so they are one field. A campaign's sales often have the same.
    terms = {
        "starts_ms": _ms(sale.starts_at),
        "ends_ms": 0 if sale.closed_at else _ms(sale.ends_at),  # Ended is final on any clock.
        "slots": slots,
        "draw_closes_ms": _ms(sale.first_opens_at),
        "paused": int(sale.paused),
        "limit": sale.per_buyer_limit,
        "campaign_limit": sale.campaign_limit or 0,
        "entry": str(sale.entry),
        "admit_rate": sale.admit_per_second,
        "max_orders": sale.max_holds_per_buyer or 0,
        "requirement": msgspec.json.encode(requirement).decode() if requirement else "",
        "variants": len(skus),
    }
    fields = {
        "revision": sale.revision,
        "terms": msgspec.json.encode(terms).decode(),
        "skus": msgspec.json.encode(skus).decode() if any(skus) else "",
    }
    return {"fields": fields, "public": msgspec.json.encode(public_sale).decode()}


def push_settings(sales: list[Sale]) -> float:
    """Takes locked sales of one chain. Returns the seconds until every web process goes by them."""
    settings = {sale.pk: encode_settings(sale) for sale in sales}
    return run_as_a_link(_SETTINGS, sales[0].pk, settings=settings) / 1000


def shorten_waits(sale_id: int) -> None:
    _SHORTEN_WAITS(sale_id, lease_ms=LEASE_MS)


def apply_movements(sale_id: int, movements: Sequence[tuple[object, ...]]) -> int:
    """Returns the number of the last ledger movement that Redis has applied."""
    return _APPLY_MOVEMENTS(sale_id, movements=movements)


def withdraw(sale_id: int, variant: int, units: int) -> int:
    """Takes all of these units off sale, or none. Returns how many were there to take."""
    return run_as_a_link(_WITHDRAW, sale_id, variant=variant, units=units)


def take_for_revival(sale: Sale, buyer: str, variant: int, quantity: int) -> str:
    """Returns any obstacle. Raises SaleMissing unless Redis is in step with this locked sale."""
    obstacle = run_as_a_link(
        _REVIVE, sale.pk, buyer=buyer, variant=variant, quantity=quantity, cursor=sale.ledger_head
    )
    return obstacle.decode()


def correct_stock(sale_id: int, drift: list[int]) -> None:
    """`drift` has the units to add to each variant."""
    _CORRECT_STOCK(sale_id, drift=drift, lease_ms=LEASE_MS)


def primary_of(sale_id: int) -> str:
    return topology().locate(sale_key(sale_id, chain=chain_of(sale_id)))


def scan_sales(primary: str, cursor: int) -> tuple[int, list[tuple[int, int]]]:
    """Takes one step of a walk over a primary's sales, and gives each with the chain that it is on.

    The cursor 0 starts the walk, and ends it.
    """
    found: Any = connect(primary).scan(cursor, STATE_PATTERN, SCAN_KEYS)
    return found[0], list(filter(None, map(sale_and_chain_of, found[1])))


def exists(sale_id: int) -> bool:
    """Whether Redis has the sale, open or not."""
    client, key = locate(sale_id)
    return bool(client.exists(key))


def close(sale_id: int) -> bool:
    return bool(_CLOSE(sale_id))


def drop(sale_id: int) -> None:
    _DROP(sale_id)


def drop_campaign(chain: int) -> None:
    """Removes the keys that a campaign's sales share."""
    keys = [campaign_key(chain, name) for name in ("chain", "tail", "held")]
    topology().client(keys[0]).unlink(*keys)


@contextlib.contextmanager
def or_left_to_the_sweep(sale_id: int) -> Iterator[None]:
    """Wraps a copy of what PostgreSQL has committed. If that fails, the sweep repeats it."""
    try:
        yield
    except (RedisError, SaleMissing) as error:
        logger.warning("Sale %s is not yet up to date in Redis: %r", sale_id, error)


def _ms(time: datetime) -> int:
    return int(time.timestamp() * 1000)
