"""Reads what Redis remembers of sales, buyers and purchases, for the audit and for a restore."""

import re
from collections.abc import Iterator
from typing import Any

from inventory.live.claims import BATCH, key_field
from inventory.live.flags import DIGEST_BYTES
from inventory.live.keys import sale_client, sale_key
from inventory.redis.topology import connect

SCAN_KEYS = 2000


def scan_sales(primary: str, cursor: int) -> tuple[int, list[int]]:
    """One step of a walk over the sales that a primary holds. Cursor 0 starts it, and ends it."""
    pattern = sale_key(0).replace("0", "*")
    found: Any = connect(primary).scan(cursor, pattern, SCAN_KEYS)
    names = (re.fullmatch(rb"seckill:\{sale:(\d+)\}:state", key) for key in found[1])
    return found[0], [int(name[1]) for name in names if name]


def accepted_purchases(sale_id: int) -> Iterator[tuple[int, str, int]]:
    """The order ID, buyer and quantity of each key that has won."""
    for field, value in sale_client(sale_id).hscan_iter(sale_key(sale_id, "keys"), count=BATCH):
        if field:
            order_id, quantity, _ = _purchase(value.decode())
            yield order_id, field[2 * DIGEST_BYTES :].decode(), quantity


def all_held_units(sale_id: int) -> Iterator[tuple[str, int]]:
    for buyer, units in sale_client(sale_id).hscan_iter(sale_key(sale_id, "buyers"), count=BATCH):
        yield buyer.decode(), int(units)


def held_units(sale_id: int, buyers: list[str]) -> list[int | None]:
    return [None if units is None else int(units) for units in _read(sale_id, "buyers", buyers)]


def replays(sale_id: int, keys: list[tuple[str, str]]) -> list[tuple[int, ...] | None]:
    """For each (buyer, key), the order ID, quantity and variant that a retry would get."""
    values = _read(sale_id, "keys", [key_field(buyer, key) for buyer, key in keys])
    return [_purchase(value) if value else None for value in values]


def results(sale_id: int, order_ids: list[int]) -> list[tuple[str, ...] | None]:
    """For each order, its state and its buyer."""
    values = _read(sale_id, "results", list(map(str, order_ids)))
    return [tuple(value.split(" ", 1)) if value else None for value in values]


def _purchase(value: str) -> tuple[int, int, int]:
    """Reads a value of the hash `keys`, in which variant 0 may be left out."""
    order_id, quantity, variant, *_ = [*value.split(), "0"]
    return int(order_id), int(quantity), int(variant)


def _read(sale_id: int, name: str, fields: list[str]) -> list[str | None]:
    values: Any = sale_client(sale_id).hmget(sale_key(sale_id, name), fields)
    return [None if value is None else value.decode() for value in values]
