"""This module lists a buyer's own entries over all sales, for many buyers in two statements."""

from collections.abc import Sequence
from typing import NamedTuple

from orders import batch_sql
from orders.models import Entry
from seckill.features.raffles.reading import EntryFacts, find_entries

# The inner query leaves the planner only the index by buyer.
_KEYS = """
    SELECT (at - 1)::int, id
    FROM jsonb_array_elements(%(rows)s::jsonb) WITH ORDINALITY AS _(asked, at), LATERAL (
        SELECT id FROM (
            SELECT DISTINCT ON (sale_id) id, state FROM orders_entry WHERE buyer = asked->>0
            ORDER BY sale_id DESC, number DESC) AS last
        WHERE state <> 'withdrawn' AND id <= (asked->>1)::bigint
        ORDER BY id DESC LIMIT %(limit)s) AS found
    ORDER BY id DESC"""


class EntryPage(NamedTuple):
    entries: list[EntryFacts]
    cursor: int | None  # The next page, if there is one, has the keys below this.


def list_own_entries(asked: Sequence[tuple[str, int]], *, size: int) -> list[EntryPage]:
    """For each buyer and highest key, return their last entry in each sale, newest first."""
    keys: list[list[int]] = [[] for _ in asked]
    for index, key in batch_sql.query(_KEYS, asked, limit=size + 1):
        keys[index].append(key)
    found = find_entries(list({key for each in keys for key in each[:size]}))
    # An entry may have been withdrawn between the two statements.
    entries = {entry.id: entry for entry in found if entry.state != Entry.State.WITHDRAWN}
    return [
        EntryPage(
            [entries[key] for key in each[:size] if key in entries],
            each[size - 1] if len(each) > size else None,
        )
        for each in keys
    ]
