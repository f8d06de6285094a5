"""Turns a sale's claims into orders, a batch to a transaction."""

import logging
import time
from collections import Counter
from collections.abc import Mapping
from datetime import timedelta

from django.db import DataError, IntegrityError, transaction

from inventory import ledger
from inventory.live import claims
from inventory.live.claims import Claim, Verdict
from inventory.locks import locked_sale
from inventory.models import Sale, StockMovement
from orders import batch_sql
from orders.models import Failure
from orders.settlement.already_settled import already_settled, verdict
from orders.webhooks import outbox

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
        verdicts = already_settled(sale_id, batch)
        stored = {found.stream_id for found in verdicts}
        verdicts += _store_or_split(
            sale, [claim for claim in batch if claim.stream_id not in stored]
        )
    # Only after the commit. A crash here leaves claims that the next batch finds stored.
    claims.ack(sale_id, verdicts)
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
    _insert_orders(sale, batch, failures)
    _add_holdings(sale, granted)
    _count_sold(sale, units=granted.total(), orders=len(batch))
    won = [claim for claim, failure in zip(batch, failures, strict=True) if not failure]
    outbox.announce("order.created", [claim.order_id for claim in won])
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


def _insert_orders(sale: Sale, batch: list[Claim], failures: list[str]) -> None:
    batch_sql.query(
        """INSERT INTO orders_order (id, buyer, idempotency_key, quantity, failure, status,
                                     amount, sale_id, currency, created_at, pay_by)
           SELECT (claim->0)::bigint, claim->>1, claim->>2, (claim->3)::int, claim->>4,
                  CASE claim->>4 WHEN '' THEN 'pending_payment' ELSE 'failed' END,
                  (claim->3)::int * %(price)s, %(sale)s, %(currency)s,
                  statement_timestamp(), statement_timestamp() + %(window)s
           FROM jsonb_array_elements(%(rows)s::jsonb) AS claim""",
        [(*claim[1:], failure) for claim, failure in zip(batch, failures, strict=True)],
        sale=sale.pk,
        price=sale.price,
        currency=sale.currency,
        window=timedelta(seconds=sale.payment_window_seconds),
    )


def _add_holdings(sale: Sale, units: Mapping[str, int]) -> None:
    batch_sql.query(
        """INSERT INTO orders_holding AS held (sale_id, buyer, units, max_units)
           SELECT %(sale)s, key, value::int, %(limit)s FROM jsonb_each(%(rows)s::jsonb)
           ON CONFLICT (sale_id, buyer) DO UPDATE
           SET units = held.units + excluded.units, max_units = excluded.max_units""",
        dict(units),
        sale=sale.pk,
        limit=sale.per_buyer_limit,
    )


def _count_sold(sale: Sale, *, units: int, orders: int) -> None:
    """The guarded update: the classic `sale < stock`, for many units at once."""
    updated = batch_sql.query(
        """UPDATE inventory_sale
           SET sold = sold + %(units)s, settled = settled + %(orders)s, finished_at = NULL
           WHERE id = %(sale)s AND sold + %(units)s <= stock RETURNING sold, settled""",
        None,
        sale=sale.pk,
        units=units,
        orders=orders,
    )
    if not updated:
        raise IntegrityError(f"Sale {sale.pk} has fewer than {units} units left.")
    sale.sold, sale.settled = updated[0]
