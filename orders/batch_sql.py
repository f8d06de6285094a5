"""Statements on a whole batch of rows, and the look-ups that several jobs share.

Each takes its rows as one JSON value, which costs Python far less than the ORM's bulk calls.
Look-ups are lateral, so they probe an index for each row even when a sale has outgrown the
planner's statistics within seconds.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from inventory.database import run_sql
from inventory.journal.backlog import Purchase
from inventory.models import Sale


class OrderRow(NamedTuple):
    id: int
    sale_id: int
    buyer: str
    failure: str


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def query(sql: str, rows: object, **params: Any) -> list[Any]:
    return run_sql(sql, {"rows": as_json(rows), **params})


def find_orders(order_ids: list[int]) -> list[OrderRow]:
    if not order_ids:
        return []
    rows = query(
        """SELECT found.* FROM jsonb_array_elements_text(%(rows)s::jsonb) AS wanted, LATERAL (
               SELECT id, sale_id, buyer, failure FROM orders_order
               WHERE id = wanted::bigint LIMIT 1) AS found""",
        order_ids,
    )
    return [OrderRow(*row) for row in rows]


def held_units(sale: Sale, buyers: Iterable[str]) -> dict[str, int]:
    rows = query(
        """SELECT found.* FROM jsonb_array_elements_text(%(rows)s::jsonb) AS wanted, LATERAL (
               SELECT buyer, units FROM orders_holding
               WHERE sale_id = %(sale)s AND buyer = wanted LIMIT 1) AS found""",
        list(buyers),
        sale=sale.pk,
    )
    return dict(rows)


def add_holdings(sale: Sale, units: Mapping[str, int]) -> None:
    query(
        """INSERT INTO orders_holding AS held (sale_id, buyer, units, max_units)
           SELECT %(sale)s, key, value::int, %(limit)s FROM jsonb_each(%(rows)s::jsonb)
           ON CONFLICT (sale_id, buyer) DO UPDATE
           SET units = held.units + excluded.units, max_units = excluded.max_units""",
        dict(units),
        sale=sale.pk,
        limit=sale.per_buyer_limit,
    )


def release_holdings(sale: Sale, units: Mapping[str, int]) -> None:
    # An upsert always goes by the primary key. It never inserts, since every order has its holding.
    query(
        """INSERT INTO orders_holding AS held (sale_id, buyer, units, max_units)
           SELECT %(sale)s, key, value::int, value::int FROM jsonb_each(%(rows)s::jsonb)
           ON CONFLICT (sale_id, buyer) DO UPDATE SET units = held.units - excluded.units""",
        dict(units),
        sale=sale.pk,
    )


def used_keys(sale_id: int, purchases: Sequence[Purchase]) -> set[tuple[str, str]]:
    """Finds the buyers and keys among these that have made an order, unless it failed."""
    if not purchases:
        return set()
    rows = query(
        """SELECT found.* FROM jsonb_array_elements(%(rows)s::jsonb) AS wanted, LATERAL (
               SELECT buyer, idempotency_key FROM orders_order
               WHERE sale_id = %(sale)s AND buyer = wanted->>0 AND idempotency_key = wanted->>1
                   AND NOT status = 'failed' LIMIT 1) AS found""",
        [(each.buyer, each.key) for each in purchases],
        sale=sale_id,
    )
    return set(rows)
