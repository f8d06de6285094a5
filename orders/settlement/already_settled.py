"""Recognises claims that PostgreSQL already holds."""

from inventory.live import claims
from inventory.live.claims import Claim, Verdict, key_field
from orders import batch_sql
from orders.batch_sql import OrderRow
from orders.models import Failure


def verdict(claim: Claim, state: str) -> Verdict:
    order_id = str(claim.order_id)
    return Verdict(claim.stream_id, order_id, claim.buyer, claim.quantity, claim.variant, state)


def already_settled(sale_id: int, batch: list[Claim]) -> list[Verdict]:
    """A verdict for each claim whose row exists: the same ID, sale, buyer and key."""
    return match_orders(sale_id, batch, batch_sql.find_orders([claim.order_id for claim in batch]))


def match_orders(sale_id: int, batch: list[Claim], rows: list[OrderRow]) -> list[Verdict]:
    failures = {row[:-1]: row[-1] for row in rows}
    if not failures:
        return []
    stored = {
        claim: failures[identity]
        for claim in batch
        if (identity := (claim.order_id, sale_id, claim.buyer, claim.key)) in failures
    }
    duplicates = [claim for claim, failure in stored.items() if failure == Failure.DUPLICATE]
    firsts = batch_sql.first_orders(sale_id, duplicates)
    verdicts = []
    for claim, failure in stored.items():
        found = verdict(claim, failure or "ordered")
        if failure == Failure.DUPLICATE:
            field = key_field(claim.buyer, claim.key)
            found = found._replace(first=(field, *firsts[claim.buyer, claim.key]))
        verdicts.append(found)
    return verdicts


def unstored(sale_id: int, batch: list[Claim]) -> list[Claim]:
    stored = {found.stream_id for found in already_settled(sale_id, batch)}
    return [claim for claim in batch if claim.stream_id not in stored]


def ack_already_settled(sale_id: int) -> None:
    """Delete the claims that are already orders. They are at the head of the stream."""
    for batch in claims.read_all(sale_id):
        verdicts = already_settled(sale_id, batch)
        if not verdicts:
            return
        claims.ack(sale_id, verdicts)
