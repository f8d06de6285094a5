"""Turns a sale's claims into orders, a batch to a transaction."""

import logging
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

from django.conf import settings

from inventory import ledger
from inventory.live import claims
from inventory.live.claims import Claim, Verdict
from inventory.locks import locked_sale
from inventory.models import Sale, StockMovement
from inventory.stock import add_sold
from orders import batch_sql
from orders.lifecycle import mark_paid
from orders.models import Failure, RejectedClaim
from orders.settlement.already_settled import already_settled, match_orders, verdict
from orders.webhooks import outbox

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
    failures, granted = _judge(sale, batch)
    _insert_orders(sale, batch, failures)
    batch_sql.add_holdings(sale, granted)
    won = [claim for claim, failure in zip(batch, failures, strict=True) if not failure]
    _count_sold(sale, won, orders=len(batch))
    outbox.announce("order.created", [claim.order_id for claim in won])
    if sale.price == 0:  # That of its cheapest variant.
        free = set(sale.variants.filter(price=0).values_list("number", flat=True))
        mark_paid(sale, [claim.order_id for claim in won if claim.variant in free])
    failed = {claim: failure for claim, failure in zip(batch, failures, strict=True) if failure}
    ledger.record(sale, [_give_back(claim, failure) for claim, failure in failed.items()])
    return [verdict(claim, "ordered") for claim in won] + already_settled(sale.pk, list(failed))


def _judge(sale: Sale, batch: list[Claim]) -> tuple[list[str], Counter[str]]:
    """Each claim's failure, if any, and the units granted to each buyer.

    Redis has checked all this. A claim fails here only if Redis lost writes or was tampered with.
    """
    held = batch_sql.held_units(sale, {claim.buyer for claim in batch})
    returning = [claim for claim in batch if claim.buyer in held]
    used_keys = set(batch_sql.first_orders(sale.pk, returning))
    unsold = list(sale.unsold_by_variant)
    failures: list[str] = []
    granted: Counter[str] = Counter()
    for _, _, buyer, key, quantity, variant, _, _ in batch:
        if (buyer, key) in used_keys:
            failures.append(Failure.DUPLICATE.value)
        elif held.get(buyer, 0) + granted.get(buyer, 0) + quantity > sale.per_buyer_limit:
            failures.append(Failure.LIMIT_REACHED.value)
        elif quantity > unsold[variant]:
            failures.append(Failure.SOLD_OUT.value)
        else:
            failures.append("")
            used_keys.add((buyer, key))
            granted[buyer] += quantity
            unsold[variant] -= quantity
    return failures, granted


def _give_back(claim: Claim, failure: str) -> StockMovement:
    return StockMovement(
        kind=StockMovement.Kind.FAILED,
        variant=claim.variant,
        units=0 if failure == Failure.SOLD_OUT else claim.quantity,  # Those units never existed.
        buyer=claim.buyer,
        allowance=claim.quantity,
        order_id=claim.order_id,
    )


def _insert_orders(sale: Sale, batch: list[Claim], failures: list[str]) -> None:
    batch_sql.query(
        """INSERT INTO orders_order (id, buyer, idempotency_key, quantity, variant, reference,
                                     failure, status, sku, amount, sale_id, currency,
                                     created_at, pay_by)
           SELECT (claim->0)::bigint, claim->>1, claim->>2, (claim->3)::int, number, claim->>5,
                  claim->>6, CASE claim->>6 WHEN '' THEN 'pending_payment' ELSE 'failed' END,
                  sku, (claim->3)::int * price, sale_id, %(currency)s,
                  statement_timestamp(), statement_timestamp() + %(window)s
           FROM jsonb_array_elements(%(rows)s::jsonb) AS claim
           JOIN inventory_variant ON sale_id = %(sale)s AND number = (claim->4)::int""",
        [(*claim[1:7], failure) for claim, failure in zip(batch, failures, strict=True)],
        sale=sale.pk,
        currency=sale.currency,
        window=timedelta(seconds=sale.payment_window_seconds),
    )


def _count_sold(sale: Sale, won: list[Claim], *, orders: int) -> None:
    units: Counter[int] = Counter()
    for claim in won:
        units[claim.variant] += claim.quantity
    add_sold(sale, units)
    sale.settled, sale.finished_at = sale.settled + orders, None
    if won and not (sale.unsold or sale.sold_out_at):
        accepted_ms = int(won[-1].stream_id.partition("-")[0])  # By the clock that opened the sale.
        sale.sold_out_at = datetime.fromtimestamp(accepted_ms / 1000, UTC)
    sale.save(update_fields=["sold", "settled", "finished_at", "sold_out_at"])
