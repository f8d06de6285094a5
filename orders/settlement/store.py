"""Turns a sale's claims into orders, about a thousand in each transaction.

The claims are deleted from Redis only after the commit. So a crash at any point leaves them queued,
and the next run either stores them or finds them stored. Any error of PostgreSQL's leaves them
queued as well. Only a claim that can never be an order is set aside, where an operator will see it.
"""

import logging
import time
from datetime import UTC, datetime

from django.conf import settings

from inventory import ledger
from inventory.live import claims
from inventory.live.claims import REJECTED, Claim, claims_in
from inventory.locks import locked_sale
from inventory.models import Sale, StockMovement
from orders import batch_sql
from orders.models import Failure, RejectedClaim
from orders.placing import place_orders
from orders.settlement.already_settled import failures_of_stored, for_redis

logger = logging.getLogger(__name__)

Reason = RejectedClaim.Reason


def gathering_seconds(sales: int) -> float:
    """For how long claims may gather while this many sales are busy.

    A transaction has a fixed cost of about a hundred orders, and each sale needs one of its own.
    """
    if settings.SECKILL_DURABILITY == "postgres":
        return 0.25  # The claims' buyers are waiting for an answer.
    return min(5.0, 0.25 + 0.025 * sales)


def settle(sale_id: int, *, seconds: float) -> bool:
    """Settles until the stream's end was seen (True), or until the time is up (False)."""
    deadline = time.monotonic() + seconds
    while not _settle_oldest(sale_id):
        if time.monotonic() >= deadline:
            return False
    return True


def _settle_oldest(sale_id: int) -> bool:
    with locked_sale(sale_id) as sale:
        batches, is_all = claims.read_head(sale_id)
        for batch in batches:
            for content in batch.unreadable:
                _reject(sale, batch.stream_id, content, Reason.MALFORMED)
        failures = for_redis(sale_id, _store(sale, claims_in(batches)))
    claims.ack(sale_id, batches, failures)
    return is_all


def _store(sale: Sale, queued: list[Claim]) -> dict[Claim, str]:
    """Returns the failure of each claim that has one."""
    rows = batch_sql.find_orders([claim.order_id for claim in queued])
    failures, taken = failures_of_stored(sale.pk, queued, rows), {row.id for row in rows}
    new = []
    for claim in queued:
        if failures and claim in failures:
            continue
        if claim.order_id in taken or claim.variant >= len(sale.free_by_variant):
            reason = Reason.ID_TAKEN if claim.order_id in taken else Reason.MALFORMED
            _reject(sale, claim.stream_id, repr(claim), reason)
            failures[claim] = REJECTED
        else:
            taken.add(claim.order_id)
            new.append(claim)
    if new:
        # Redis has checked all that placing does. A claim fails only if Redis has lost writes.
        outcomes = zip(new, place_orders(sale, new, made_at=_accepted_at(new[-1])), strict=True)
        failed = {claim: failure for claim, failure in outcomes if failure}
        ledger.record(sale, [_give_back(claim, failure) for claim, failure in failed.items()])
        failures |= failed
    return failures


def _accepted_at(claim: Claim) -> datetime:
    """A stream ID starts with the time by Redis's clock, which is the one that opened the sale."""
    return datetime.fromtimestamp(int(claim.stream_id.partition("-")[0]) / 1000, UTC)


def _reject(sale: Sale, stream_id: str, content: str, reason: str) -> None:
    RejectedClaim.objects.get_or_create(
        sale=sale, stream_id=stream_id, content=content, reason=reason
    )
    logger.error("A claim in batch %s of sale %s was rejected", stream_id, sale.pk)


def _give_back(claim: Claim, failure: str) -> StockMovement:
    return StockMovement(
        kind=StockMovement.Kind.FAILED,
        variant=claim.variant,
        units=0 if failure == Failure.SOLD_OUT else claim.quantity,  # Those units never existed.
        buyer=claim.buyer,
        allowance=claim.quantity,
        order_id=claim.order_id,
    )
