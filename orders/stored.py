"""Recognises claims that PostgreSQL already holds."""

from inventory import claims
from inventory.claims import Claim, Verdict, key_field
from orders import batch_sql
from orders.models import MAX_ORDER_ID, Failure


def verdict(claim: Claim, state: str) -> Verdict:
    return Verdict(claim.entry, str(claim.order_id), claim.buyer, claim.quantity, state)


def stored_verdicts(sale_id: int, batch: list[Claim]) -> list[Verdict]:
    """A verdict for each claim whose row exists: the same ID, sale, buyer and key."""
    if not batch:
        return []
    order_ids = [claim.order_id for claim in batch if 0 <= claim.order_id <= MAX_ORDER_ID]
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
    stored = {found.entry for found in stored_verdicts(sale_id, batch)}
    return [claim for claim in batch if claim.entry not in stored]


def finish_stored(sale_id: int) -> None:
    """Finish what a settler has committed but not yet deleted. It is at the head of the stream."""
    for batch in claims.read_all(sale_id):
        verdicts = stored_verdicts(sale_id, batch)
        if not verdicts:
            return
        claims.finish(sale_id, verdicts)
