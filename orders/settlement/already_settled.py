"""Recognises claims that PostgreSQL already holds."""

from inventory.common.ids import MAX_ID
from inventory.live import claims
from inventory.live.claims import Claim, Verdict, key_field
from orders import batch_sql
from orders.models import Failure


def verdict(claim: Claim, state: str) -> Verdict:
    return Verdict(claim.stream_id, str(claim.order_id), claim.buyer, claim.quantity, state)


def already_settled(sale_id: int, batch: list[Claim]) -> list[Verdict]:
    """A verdict for each claim whose row exists: the same ID, sale, buyer and key."""
    if not batch:
        return []
    order_ids = [claim.order_id for claim in batch if 0 <= claim.order_id <= MAX_ID]
    failures = {row[:-1]: row[-1] for row in batch_sql.find_orders(order_ids)}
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
            order_id, quantity = firsts[claim.buyer, claim.key]
            field = key_field(claim.buyer, claim.key)
            found = found._replace(field=field, first=f"{order_id} {quantity}")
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
