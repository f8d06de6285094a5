"""This module stores what is reported about payments, before anything is decided.

It takes no sale's lock, so a busy sale cannot delay the record. A repeat finds the first row.
"""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Q

from inventory.common.errors import Code, Problem, invalid
from inventory.common.money import same_currency
from orders import batch_sql
from orders.models import Notice, Payment, RefusedCallback
from orders.payments.facts import FAILED, PROCESSING, REFUNDED, SUCCEEDED, Callback
from orders.payments.unknown_ids import other_goods, rounded_ids

State = Payment.State


class Refused(NamedTuple):
    provider: str
    reason: str
    content: bytes


Report = Callback | Refused
# An outcome is None if the report led to no row to answer with.
Outcome = Payment | Notice | Problem | None
_STORED = ("payment_id", "order_id", "amount", "currency", "extra_amount", "paid_at", "provider")
_Identity = tuple[str, bool]  # A failure and a success may share a `payment_id`.


def record_payments(reports: Sequence[tuple[Report, datetime]]) -> list[Outcome]:
    """Store each report with its time of arrival. Return its row, new or not, or its refusal."""
    callbacks = [report for report, _ in reports if isinstance(report, Callback)]
    foreign = other_goods({each.order_id for each in callbacks if each.provider})
    rounded = rounded_ids({each.order_id for each in callbacks if each.may_be_rounded})
    outcomes: dict[int, Outcome] = {}
    payments: dict[int, tuple[Callback, datetime]] = {}
    for index, (report, received_at) in enumerate(reports):
        if isinstance(report, Refused):
            _keep_refused(report)
        elif report.kind == REFUNDED:
            outcomes[index] = _notice(
                Notice.Kind.REFUND,
                received_at,
                payment_id=report.payment_id,
                refund_id=report.refund_id,
                amount=report.amount,
            )
        elif report.may_be_rounded and report.order_id in rounded:
            message = "No order has this ID. Send it as a string: JavaScript rounds such numbers."
            outcomes[index] = invalid("order_id", message)
        elif report.provider and report.order_id in foreign:
            continue
        elif report.kind == PROCESSING:
            outcomes[index] = _notice(Notice.Kind.PROCESSING, received_at, order_id=report.order_id)
        else:
            payments[index] = report, received_at
    outcomes |= zip(payments, _record(list(payments.values())), strict=True)
    return [outcomes.get(index) for index in range(len(reports))]


def _record(callbacks: list[tuple[Callback, datetime]]) -> list[Outcome]:
    # Known payments are looked up first, since an insert would wait for whoever is applying them.
    known = _find({_identity(callback) for callback, _ in callbacks})
    new: dict[_Identity, tuple[Callback, datetime]] = {}
    for callback, received_at in callbacks:
        if _identity(callback) not in known:
            new.setdefault(_identity(callback), (callback, received_at))
    if new:
        # The rows are sorted, or two batches could deadlock.
        known |= _insert({each: new[each] for each in sorted(new)})
    if raced := new.keys() - known.keys():
        known |= _find(raced)
    return [_checked(each, known[_identity(each)], received_at) for each, received_at in callbacks]


def _identity(callback: Callback) -> _Identity:
    return callback.payment_id, callback.kind == SUCCEEDED


def _find(identities: set[_Identity]) -> dict[_Identity, Payment]:
    """Find successes and failures in separate queries, since each kind has its own index."""
    successes = [payment_id for payment_id, succeeded in identities if succeeded]
    failures = [payment_id for payment_id, succeeded in identities if not succeeded]
    failed = Q(state=State.FAILED)
    found = [
        *(Payment.objects.filter(~failed, payment_id__any=successes) if successes else ()),
        *(Payment.objects.filter(failed, payment_id__any=failures) if failures else ()),
    ]
    return {(payment.payment_id, payment.state != State.FAILED): payment for payment in found}


def _insert(new: dict[_Identity, tuple[Callback, datetime]]) -> dict[_Identity, Payment]:
    """Insert in one statement and no transaction, so a frozen process blocks no other's retry."""
    rows = {
        identity: {name: getattr(callback, name) for name in _STORED}
        | {"received_at": received_at, "state": "waiting" if identity[1] else "failed"}
        for identity, (callback, received_at) in new.items()
    }
    inserted = batch_sql.query(
        """INSERT INTO orders_payment (payment_id, order_id, amount, currency, extra_amount,
                                       paid_at, provider, received_at, state, reason)
           SELECT *, '' FROM json_to_recordset(%(rows)s::json) AS told(
               payment_id text, order_id bigint, amount numeric, currency text,
               extra_amount numeric, paid_at timestamptz, provider text, received_at timestamptz,
               state text)
           ON CONFLICT DO NOTHING RETURNING id, payment_id, state <> 'failed'""",
        list(rows.values()),
    )
    return {
        (name, succeeded): Payment(pk, refunded_amount=Decimal(0), **rows[name, succeeded])
        for pk, name, succeeded in inserted
    }


def _checked(callback: Callback, payment: Payment, received_at: datetime) -> Outcome:
    if callback.kind == FAILED:
        return payment
    is_same = (callback.order_id, callback.amount) == (payment.order_id, payment.amount)
    if not (is_same and same_currency(callback.currency, payment.currency)):
        detail = "This payment_id is recorded with another order, amount or currency."
        return Problem(Code.KEY_REUSED, detail)
    if callback.extra_amount and not payment.extra_amount:
        facts = {"payment_id": payment.payment_id, "amount": callback.extra_amount}
        return _notice(Notice.Kind.EXTRA, received_at, **facts)
    return payment


def _notice(kind: str, received_at: datetime, **facts: object) -> Notice:
    facts = {"kind": kind, "payment_id": "", **facts}
    return Notice.objects.get_or_create(**facts, defaults={"received_at": received_at})[0]


def _keep_refused(refused: Refused) -> None:
    RefusedCallback.objects.get_or_create(
        digest=hashlib.sha256(refused.content).hexdigest(),
        defaults={
            "provider": refused.provider,
            "reason": ascii(refused.reason)[1:-1],
            "content": refused.content.decode(errors="backslashreplace").replace("\0", r"\x00"),
        },
    )
