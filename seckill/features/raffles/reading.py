"""This module reads entries with their state and position, for many buyers in one statement."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from orders import batch_sql
from orders.models import SHOWN_STATE


class EntryFacts(msgspec.Struct):
    id: int
    public_id: str
    sale_id: int
    buyer: str
    number: int
    variant: int
    quantity: int
    reference: str
    requirement: str
    email: str
    language: str
    rank: int | None
    order_id: int | None
    created_at: datetime
    state: str
    sku: str
    position: int | None


_IN_LINE = "in_line AS (PARTITION BY sale_id, variant, state ORDER BY rank)"
# Ranks have no gaps. So a position is the distance from the first entry that waits, less those
# between that have left. Counting all that wait ahead would cost a million steps for the last. Each
# reader counts only back to the `previous` one, so a batch passes over those that left just once.
# Each state gets a probe of its own, which the planner cannot turn into a scan of the whole line.
# Only a waiting room's ranks have gaps, so there the entries ahead are counted.
_READ = f"""
    WITH found AS MATERIALIZED (
        SELECT at, entry.*
        FROM jsonb_array_elements(%(rows)s::jsonb) WITH ORDINALITY AS _(asked, at),
        LATERAL (SELECT {", ".join(EntryFacts.__struct_fields__[:-3])}, {SHOWN_STATE} AS state
                 FROM orders_entry WHERE {{which}} ORDER BY number DESC LIMIT 1) AS entry),
    lines AS MATERIALIZED (
        SELECT sale_id, variant, (
            SELECT sku FROM inventory_variant WHERE sale_id = line.sale_id AND number = variant), (
            SELECT rank FROM orders_entry
            WHERE sale_id = line.sale_id AND variant = line.variant AND state = 'waiting' AND (
                SELECT entry <> 'raffle' OR draw_state = 'drawn' FROM inventory_sale
                WHERE id = line.sale_id)
            ORDER BY rank LIMIT 1) AS front, (
            SELECT entry = 'queue' FROM inventory_sale WHERE id = line.sale_id) AS has_gaps
        FROM (SELECT DISTINCT sale_id, variant FROM found) AS line),
    steps AS (
        SELECT found.*, sku, front, has_gaps, lag(rank, 1, front) OVER in_line AS previous
        FROM found JOIN lines USING (sale_id, variant) WINDOW {_IN_LINE})
    SELECT coalesce(json_agg(json_build_array(at - 1, facts))::text, '[]') FROM (
        SELECT steps.*, CASE WHEN has_gaps THEN 1 ELSE rank - front + 1 END + sum(CASE
            WHEN state <> 'waiting' THEN NULL
            WHEN has_gaps THEN (
                SELECT count(*) FROM orders_entry
                WHERE sale_id = steps.sale_id AND variant = steps.variant AND state = 'waiting'
                    AND rank > previous AND rank <= steps.rank)::int
            ELSE -(
                SELECT sum((
                    SELECT count(*) FROM orders_entry
                    WHERE sale_id = steps.sale_id AND variant = steps.variant AND state = way_out
                        AND rank BETWEEN previous AND steps.rank))::int
                FROM unnest(ARRAY['won', 'lost', 'withdrawn']) AS way_out)
        END) OVER in_line AS position
        FROM steps WINDOW {_IN_LINE}) AS facts"""
# The sum leaves the planner only the index by buyer.
_OF_BUYERS = _READ.format(which="buyer = asked->>1 AND sale_id + 0 = (asked->>0)::int")
_BY_KEYS = _READ.format(which="id = asked::bigint")
_decode = msgspec.json.Decoder(list[tuple[int, EntryFacts]]).decode


def find_own_entries(asked: Sequence[tuple[int, str]]) -> list[EntryFacts | None]:
    """Return the last entry of each pair of a sale's ID and a buyer."""
    return _read(_OF_BUYERS, asked)


def find_entries(keys: Sequence[int]) -> list[EntryFacts]:
    return [entry for entry in _read(_BY_KEYS, keys) if entry]


def entry_document(entry: EntryFacts) -> dict[str, Any]:
    return {
        "id": entry.public_id,
        "sale": entry.sale_id,
        "buyer": entry.buyer,
        "state": entry.state,
        "sku": entry.sku,
        "quantity": entry.quantity,
        "reference": entry.reference,
        "position": entry.position,
        "order_id": entry.order_id and str(entry.order_id),
        "created_at": entry.created_at.astimezone(UTC),
    }


def _read(sql: str, asked: Sequence[object]) -> list[EntryFacts | None]:
    found = dict(_decode(batch_sql.query(sql, asked)[0][0])) if asked else {}
    return [found.get(index) for index in range(len(asked))]
