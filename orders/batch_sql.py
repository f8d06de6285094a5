"""Statements on a whole batch of rows, and the look-ups that several jobs share.

Each takes its rows as one JSON value, which costs Python far less than the ORM's bulk calls.
Look-ups are lateral, so they probe an index for each row even when a sale has outgrown the
planner's statistics within seconds.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from django.db import connection

from inventory.models import Sale

OrderRow = tuple[int, int, str, str, str]  # ID, sale, buyer, idempotency key, failure.


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def query(sql: str, rows: object, **params: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, {"rows": as_json(rows), **params})
        return cursor.fetchall() if cursor.description else []


def find_orders(order_ids: list[int]) -> list[OrderRow]:
    if not order_ids:
        return []
    return query(
        """SELECT found.* FROM jsonb_array_elements_text(%(rows)s::jsonb) AS wanted, LATERAL (
               SELECT id, sale_id, buyer, idempotency_key, failure FROM orders_order
               WHERE id = wanted::bigint LIMIT 1) AS found""",
        order_ids,
    )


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
    # As an upsert, which always goes by the primary key. Every live order has its holding.
    query(
        """INSERT INTO orders_holding AS held (sale_id, buyer, units, max_units)
           SELECT %(sale)s, key, value::int, value::int FROM jsonb_each(%(rows)s::jsonb)
           ON CONFLICT (sale_id, buyer) DO UPDATE SET units = held.units - excluded.units""",
        dict(units),
        sale=sale.pk,
    )


def first_orders(sale_id: int, batch: Sequence[Any]) -> dict[tuple[str, str], list[Any]]:
    """For each (buyer, key), its order that did not fail: ID, quantity, variant, reference."""
    if not batch:
        return {}
    rows = query(
        """SELECT found.* FROM jsonb_array_elements(%(rows)s::jsonb) AS wanted, LATERAL (
               SELECT buyer, idempotency_key, id::text, quantity, variant, reference
               FROM orders_order
               WHERE sale_id = %(sale)s AND buyer = wanted->>0 AND idempotency_key = wanted->>1
                   AND NOT status = 'failed' LIMIT 1) AS found""",
        [(claim.buyer, claim.key) for claim in batch],
        sale=sale_id,
    )
    return {(buyer, key): order for buyer, key, *order in rows}
