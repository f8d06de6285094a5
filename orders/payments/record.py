"""Stores what the shop reports. It needs no sale's lock, so no sale can hold it up."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Q

from inventory.common.errors import Code, Problem
from orders import batch_sql
from orders.models import Payment

State = Payment.State


class Callback(NamedTuple):
    payment_id: str
    order_id: int
    amount: Decimal
    currency: str
    succeeded: bool


def record_payments(callbacks: Sequence[tuple[Callback, datetime]]) -> list[Payment | Problem]:
    """For each callback and its time of arrival: its payment, new or not, or why it is refused."""
    wanted = {(callback.payment_id, callback.succeeded) for callback, _ in callbacks}
    # Looked up first, because an insert would wait for whoever is applying the earlier row.
    known = _find(wanted)
    new: dict[tuple[str, bool], tuple[Callback, datetime]] = {}
    for callback, received_at in callbacks:
        if (identity := (callback.payment_id, callback.succeeded)) not in known:
            new.setdefault(identity, (callback, received_at))
    if new:
        _insert([new[identity] for identity in sorted(new)])  # Sorted, or batches could deadlock.
        known |= _find(set(new))
    return [_checked(each, known[each.payment_id, each.succeeded]) for each, _ in callbacks]


def _find(identities: set[tuple[str, bool]]) -> dict[tuple[str, bool], Payment]:
    """A failure and a success may share a `payment_id`. Each kind has its own index."""
    successes = [payment_id for payment_id, succeeded in identities if succeeded]
    failures = [payment_id for payment_id, succeeded in identities if not succeeded]
    failed = Q(state=State.FAILED)
    found = Payment.objects.filter(
        Q(~failed, payment_id__in=successes) | Q(failed, payment_id__in=failures)
    )
    return {(payment.payment_id, payment.state != State.FAILED): payment for payment in found}


def _insert(callbacks: list[tuple[Callback, datetime]]) -> None:
    """One statement, in no transaction: a process that freezes holds up no other's retry."""
    batch_sql.query(
        """INSERT INTO orders_payment (payment_id, order_id, amount, currency, state, reason,
                                       received_at)
           SELECT told->>0, (told->>1)::bigint, (told->>2)::numeric, told->>3,
                  CASE WHEN (told->4)::boolean THEN 'waiting' ELSE 'failed' END, '',
                  (told->>5)::timestamptz
           FROM jsonb_array_elements(%(rows)s::jsonb) AS told ON CONFLICT DO NOTHING""",
        [(*callback, received_at) for callback, received_at in callbacks],
    )


def _checked(callback: Callback, payment: Payment) -> Payment | Problem:
    told = (callback.order_id, callback.amount, callback.currency)
    if callback.succeeded and told != (payment.order_id, payment.amount, payment.currency):
        detail = "This payment_id is recorded with another order, amount or currency."
        return Problem(Code.KEY_REUSED, detail)
    return payment
