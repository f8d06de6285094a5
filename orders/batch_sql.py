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


class _Holdings(NamedTuple):
    """These are the units that buyers hold in one sale, or in one campaign."""

    table: str
    column: str
    pk: int
    limit: int | None

    def read(self, buyers: Iterable[str]) -> dict[str, int]:
        sql = f"""
            SELECT found.* FROM jsonb_array_elements_text(%(rows)s::jsonb) AS wanted, LATERAL (
                SELECT buyer, units FROM {self.table}
                WHERE {self.column} = %(pk)s AND buyer = wanted LIMIT 1) AS found"""
        return dict(query(sql, list(buyers), pk=self.pk))

    def change(self, units: Mapping[str, int], sign: str) -> None:
        """An upsert always goes by the primary key. A release never inserts, as its row is there.

        jsonb has its keys in order, so two sales of a campaign lock their buyers' rows alike.
        """
        query(
            f"""INSERT INTO {self.table} AS held ({self.column}, buyer, units, max_units)
                SELECT %(pk)s, key, value::int, %(limit)s FROM jsonb_each(%(rows)s::jsonb)
                ON CONFLICT ({self.column}, buyer) DO UPDATE
                SET units = held.units {sign} excluded.units, max_units = excluded.max_units""",
            dict(units),
            pk=self.pk,
            limit=self.limit,
        )


def _holdings_of(sale: Sale) -> list[_Holdings]:
    own = _Holdings("orders_holding", "sale_id", sale.pk, sale.per_buyer_limit)
    if sale.campaign_id is None:
        return [own]
    shared = _Holdings(
        "orders_campaignholding", "campaign_id", sale.campaign_id, sale.campaign_limit
    )
    return [own, shared]


def held_units(sale: Sale, buyers: Iterable[str]) -> dict[str, int]:
    return _holdings_of(sale)[0].read(buyers)


def held_in_campaign(sale: Sale, buyers: Iterable[str]) -> dict[str, int]:
    return _holdings_of(sale)[1].read(buyers) if sale.campaign_id else {}


def add_holdings(sale: Sale, units: Mapping[str, int]) -> None:
    for holdings in _holdings_of(sale):
        holdings.change(units, "+")


def release_holdings(sale: Sale, units: Mapping[str, int]) -> None:
    for holdings in _holdings_of(sale):
        holdings.change(units, "-")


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
