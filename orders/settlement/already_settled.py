"""Recognises claims that PostgreSQL already has.

A worker may die between its commit and telling Redis. The claims are then still queued, and whoever
meets them next must not store or count them a second time.
"""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import TypeVar

from inventory.live import claims
from inventory.live.claims import Batch, Claim, claims_in
from inventory.purchases import Purchase
from orders import batch_sql
from orders.models import Failure

P = TypeVar("P", bound=Purchase)


def failures_of_stored(
    sale_id: int, purchases: Sequence[P], rows: list[batch_sql.OrderRow] | None = None
) -> dict[P, str]:
    """Each purchase that has its own order, with that order's failure or "".

    `rows` are the orders with the purchases' IDs, if the caller has read them already.
    """
    if rows is None:
        rows = batch_sql.find_orders([each.order_id for each in purchases])
    found = {(row.id, row.buyer, row.key): row.failure for row in rows if row.sale_id == sale_id}
    return {
        each: found[identity]
        for each in (purchases if found else ())
        if (identity := (each.order_id, each.buyer, each.key)) in found
    }


def stored_batches(sale_id: int, batches: list[Batch]) -> tuple[list[Batch], dict[Claim, str]]:
    """The batches whose claims are all orders, and those orders' failures."""
    failures = failures_of_stored(sale_id, claims_in(batches))
    stored = [
        batch
        for batch in batches
        if not batch.unreadable and all(claim in failures for claim in batch.claims)
    ]
    return stored, failures


def for_redis(sale_id: int, failures: Mapping[Claim, str]) -> dict[Claim, claims.Failure]:
    """What Redis must hear of the claims that failed, such as a duplicate's first order."""
    duplicates = [claim for claim, code in failures.items() if code == Failure.DUPLICATE]
    firsts = batch_sql.first_orders(sale_id, duplicates)
    return {
        claim: claims.Failure(
            code, firsts[claim.buyer, claim.key] if code == Failure.DUPLICATE else None
        )
        for claim, code in failures.items()
        if code
    }


def ack_already_settled(sale_id: int) -> None:
    """Deletes the batches that are already orders. They are at the head of the stream."""
    for batches in claims.read_all(sale_id):
        stored, failures = stored_batches(sale_id, batches)
        head = list(takewhile(stored.__contains__, batches))  # Batches are acknowledged in order.
        claims.ack(sale_id, head, for_redis(sale_id, failures))
        if len(head) < len(batches):
            return
