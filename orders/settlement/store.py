"""Turns a sale's claims into orders, a batch to a transaction."""

import logging
import time
from datetime import UTC, datetime

from django.conf import settings

from inventory import ledger
from inventory.live import claims
from inventory.live.claims import Claim, Verdict
from inventory.locks import locked_sale
from inventory.models import Sale, StockMovement
from inventory.purchases import Purchase
from orders import batch_sql
from orders.models import Failure, RejectedClaim
from orders.placing import place_orders
from orders.settlement.already_settled import already_settled, match_orders, verdict

logger = logging.getLogger(__name__)

REJECTED = "rejected"


def gathering_seconds(sales: int) -> float:
    """How long claims may gather while this many sales are busy.

    A batch has a fixed cost of about a hundred orders, and each sale needs a batch of its own.
    """
    if settings.SECKILL_DURABILITY == "postgres":
        return 0.25  # Their buyers are waiting for an answer.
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
        rows = batch_sql.find_orders([claim.order_id for claim in batch])
        verdicts = match_orders(sale_id, batch, rows)
        settled = {found.stream_id for found in verdicts}
        new = [claim for claim in batch if claim.stream_id not in settled]
        sound, rejected = _reject_faulty(sale, new, taken={row[0] for row in rows})
        verdicts += rejected + (_store(sale, sound) if sound else [])
    # Only after the commit. A crash here leaves claims that the next batch finds stored.
    claims.ack(sale_id, verdicts)
    return len(batch)


def _reject_faulty(
    sale: Sale, batch: list[Claim], taken: set[int]
) -> tuple[list[Claim], list[Verdict]]:
    """Sets aside the claims that can never be orders, and returns the others.

    Nothing else rejects a claim. Any error of PostgreSQL's leaves the whole batch queued.
    """
    sound, verdicts = [], []
    for claim in batch:
        is_malformed = claim.is_malformed or claim.variant >= len(sale.unsold_by_variant)
        if not is_malformed and claim.order_id not in taken:
            taken.add(claim.order_id)
            sound.append(claim)
            continue
        Reason = RejectedClaim.Reason
        RejectedClaim.objects.get_or_create(
            sale=sale,
            stream_id=claim.stream_id,
            content=repr(claim.raw),
            reason=Reason.MALFORMED if is_malformed else Reason.ID_TAKEN,
        )
        logger.error("Claim %s of sale %s was rejected", claim.stream_id, sale.pk)
        verdicts.append(verdict(claim, REJECTED)._replace(has_row=False))
    return sound, verdicts


def _store(sale: Sale, batch: list[Claim]) -> list[Verdict]:
    accepted_ms = int(batch[-1].stream_id.partition("-")[0])  # By the clock that opened the sale.
    purchases = [
        Purchase(c.order_id, c.buyer, c.key, c.quantity, c.variant, c.reference) for c in batch
    ]
    failures = place_orders(
        sale, purchases, made_at=datetime.fromtimestamp(accepted_ms / 1000, UTC)
    )
    won = [claim for claim, failure in zip(batch, failures, strict=True) if not failure]
    failed = {claim: failure for claim, failure in zip(batch, failures, strict=True) if failure}
    ledger.record(sale, [_give_back(claim, failure) for claim, failure in failed.items()])
    return [verdict(claim, "ordered") for claim in won] + already_settled(sale.pk, list(failed))


def _give_back(claim: Claim, failure: str) -> StockMovement:
    return StockMovement(
        kind=StockMovement.Kind.FAILED,
        variant=claim.variant,
        units=0 if failure == Failure.SOLD_OUT else claim.quantity,  # Those units never existed.
        buyer=claim.buyer,
        allowance=claim.quantity,
        order_id=claim.order_id,
    )
