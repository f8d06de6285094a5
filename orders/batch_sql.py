"""The statements that work on a whole batch of orders. The caller holds the sale's row lock.

Each takes its rows as one JSON value, which costs Python far less than the ORM's bulk calls.
Look-ups are lateral, so they probe an index for each row even when a sale has outgrown the
planner's statistics within seconds.
"""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

import msgspec
from django.db import IntegrityError, connection

from inventory.claims import Claim
from inventory.models import Sale


def query(sql: str, rows: object, **params: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, {"rows": msgspec.json.encode(rows).decode(), **params})
        return cursor.fetchall() if cursor.description else []


def find_orders(order_ids: list[int]) -> list[tuple[int, int, str, str, str]]:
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


def first_orders(sale_id: int, batch: list[Claim]) -> dict[tuple[str, str], tuple[int, int]]:
    """The ID and quantity of the order, not a failed one, that holds each (buyer, key)."""
    if not batch:
        return {}
    rows = query(
        """SELECT found.* FROM jsonb_array_elements(%(rows)s::jsonb) AS wanted, LATERAL (
               SELECT buyer, idempotency_key, id, quantity FROM orders_order
               WHERE sale_id = %(sale)s AND buyer = wanted->>0 AND idempotency_key = wanted->>1
                   AND NOT status = 'failed' LIMIT 1) AS found""",
        [(claim.buyer, claim.key) for claim in batch],
        sale=sale_id,
    )
    return {(buyer, key): (order_id, quantity) for buyer, key, order_id, quantity in rows}


def insert_orders(sale: Sale, batch: list[Claim], failures: list[str]) -> None:
    query(
        """INSERT INTO orders_order (id, buyer, idempotency_key, quantity, failure, status,
                                     amount, sale_id, currency, created_at, pay_by)
           SELECT (claim->0)::bigint, claim->>1, claim->>2, (claim->3)::int, claim->>4,
                  CASE claim->>4 WHEN '' THEN 'pending_payment' ELSE 'failed' END,
                  (claim->3)::int * %(price)s, %(sale)s, %(currency)s,
                  statement_timestamp(), statement_timestamp() + %(window)s
           FROM jsonb_array_elements(%(rows)s::jsonb) AS claim""",
        [(*claim[1:], failure) for claim, failure in zip(batch, failures, strict=True)],
        sale=sale.pk,
        price=sale.price,
        currency=sale.currency,
        window=timedelta(seconds=sale.payment_window_seconds),
    )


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


def leave_pending(order_ids: list[int], status: str) -> list[tuple[int, str, int]]:
    """The ID, buyer and quantity of those orders that this call moved to `status`."""
    # The concatenation keeps the planner off the index of all pending orders.
    return query(
        """UPDATE orders_order SET status = %(status)s
           WHERE id = ANY(ARRAY(SELECT jsonb_array_elements_text(%(rows)s::jsonb)::bigint))
               AND status || '' = 'pending_payment'
           RETURNING id, buyer, quantity""",
        order_ids,
        status=status,
    )


def count_sold(sale: Sale, *, units: int, orders: int) -> None:
    """The guarded update: the classic `sale < stock`, for many units at once."""
    updated = query(
        """UPDATE inventory_sale
           SET sold = sold + %(units)s, settled = settled + %(orders)s, finished_at = NULL
           WHERE id = %(sale)s AND sold + %(units)s <= stock RETURNING sold, settled""",
        None,
        sale=sale.pk,
        units=units,
        orders=orders,
    )
    if not updated:
        raise IntegrityError(f"Sale {sale.pk} has fewer than {units} units left.")
    sale.sold, sale.settled = updated[0]
