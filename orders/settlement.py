"""Turns a sale's claims into orders, a batch to a transaction."""

import logging
import time
from collections import Counter

from django.db import DataError, IntegrityError, transaction

from inventory import claims, ledger
from inventory.claims import Claim, Verdict
from inventory.locks import locked_sale
from inventory.models import Sale, StockMovement
from orders import batch_sql, outbox
from orders.models import Failure
from orders.stored import stored_verdicts, verdict

logger = logging.getLogger(__name__)

REJECTED = "rejected"  # The state of a claim for which PostgreSQL would take no row at all.


def gathering_seconds(sales: int) -> float:
    """How long claims may gather while this many sales are busy.

    A batch has a fixed cost of about a hundred orders, and each sale needs a batch of its own.
    """
    return min(5.0, 0.25 + 0.025 * sales)


def settle(sale_id: int, *, seconds: float) -> bool:
    """Settle until the stream's end was seen (True), or the time is up (False)."""
    deadline = time.monotonic() + seconds
    while settle_batch(sale_id) == claims.BATCH:
        if time.monotonic() >= deadline:
            return False
    return True


def settle_batch(sale_id: int) -> int:
    with locked_sale(sale_id) as sale:
        batch = claims.read_head(sale_id)
        verdicts = stored_verdicts(sale_id, batch)
        stored = {found.entry for found in verdicts}
        verdicts += _store_or_split(sale, [claim for claim in batch if claim.entry not in stored])
    # Only after the commit. A crash here leaves entries that the next batch finds stored.
    claims.finish(sale_id, verdicts)
    return len(batch)


def _store_or_split(sale: Sale, batch: list[Claim]) -> list[Verdict]:
    """Halve a batch that PostgreSQL refuses, until the claim at fault is alone."""
    if not batch:
        return []
    try:
        with transaction.atomic():
            return _store(sale, batch)
    except (DataError, IntegrityError) as error:
        sale.refresh_from_db()
        if len(batch) > 1:
            half = len(batch) // 2
            return _store_or_split(sale, batch[:half]) + _store_or_split(sale, batch[half:])
        logger.error("Claim %s of sale %s cannot be stored: %s", batch[0].order_id, sale.pk, error)
        return [verdict(batch[0], REJECTED)._replace(has_row=False)]


def _store(sale: Sale, batch: list[Claim]) -> list[Verdict]:
    failures, granted = _judge(sale, batch)
    batch_sql.insert_orders(sale, batch, failures)
    batch_sql.add_holdings(sale, granted)
    batch_sql.count_sold(sale, units=granted.total(), orders=len(batch))
    won = [claim for claim, failure in zip(batch, failures, strict=True) if not failure]
    outbox.announce("order.created", [claim.order_id for claim in won])
    failed = {claim: failure for claim, failure in zip(batch, failures, strict=True) if failure}
    ledger.record(sale, [_give_back(claim, failure) for claim, failure in failed.items()])
    return [verdict(claim, "ordered") for claim in won] + stored_verdicts(sale.pk, list(failed))


def _judge(sale: Sale, batch: list[Claim]) -> tuple[list[str], Counter[str]]:
    """Each claim's failure, if any, and the units granted to each buyer.

    Redis has checked all this. A claim fails here only if Redis lost writes or was tampered with.
    """
    held = batch_sql.held_units(sale, {claim.buyer for claim in batch})
    returning = [claim for claim in batch if claim.buyer in held]
    used_keys = set(batch_sql.first_orders(sale.pk, returning))
    unsold = sale.unsold
    failures: list[str] = []
    granted: Counter[str] = Counter()
    for _, _, buyer, key, quantity in batch:
        if (buyer, key) in used_keys:
            failures.append(Failure.DUPLICATE.value)
        elif held.get(buyer, 0) + granted.get(buyer, 0) + quantity > sale.per_buyer_limit:
            failures.append(Failure.LIMIT_REACHED.value)
        elif quantity > unsold:
            failures.append(Failure.SOLD_OUT.value)
        else:
            failures.append("")
            used_keys.add((buyer, key))
            granted[buyer] += quantity
            unsold -= quantity
    return failures, granted


def _give_back(claim: Claim, failure: str) -> StockMovement:
    return StockMovement(
        kind=StockMovement.Kind.FAILED,
        units=0 if failure == Failure.SOLD_OUT else claim.quantity,  # Those units never existed.
        buyer=claim.buyer,
        allowance=claim.quantity,
        order_id=claim.order_id,
    )
