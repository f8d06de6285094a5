"""This module stores what is reported about payments, before anything is decided.

It takes no sale's lock, so a busy sale cannot delay the record. A repeat finds the first row.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Q

from inventory.common.errors import Code, Problem, invalid
from inventory.common.features import collect
from inventory.common.money import same_currency
from orders import batch_sql
from orders.models import Notice, Payment, RefusedCallback
from orders.payments import progress
from orders.payments.facts import FAILED, SUCCEEDED, Callback, News, Refused
from orders.payments.unknown_ids import other_goods, rounded_ids

State = Payment.State
# An outcome is None if the report led to no row to answer with.
RowOrRefusal = Payment | Notice | Problem | None
_STORED = (
    *("payment_id", "order_id", "amount", "currency"),
    *("extra_amount", "discount_amount", "paid_at", "provider"),
)
_UNTOUCHED = {"dispute": ""} | dict.fromkeys(
    ("refunded_amount", "failed_refund_amount", "lost_amount"), Decimal(0)
)
_Identity = tuple[str, bool]  # A failure and a success may share a `payment_id`.


class NoticeHandler(NamedTuple):
    """A feature lists one of these to take all news of a payment but its success or failure."""

    record: Callable[[Callback, datetime], Notice | Problem]
    apply: Callable[[Notice], Payment | Notice]


def notice_handler() -> NoticeHandler | None:
    return next(iter(collect("notices", "HANDLERS")), None)


def record_payments(reports: Sequence[tuple[News, datetime]]) -> list[RowOrRefusal]:
    """Store each report with its time of arrival. Return its row, new or not, or its refusal."""
    callbacks = [report for report, _ in reports if isinstance(report, Callback)]
    foreign = other_goods({each.order_id for each in callbacks if each.provider and each.order_id})
    rounded = rounded_ids({each.order_id for each in callbacks if each.may_be_rounded})
    outcomes: dict[int, RowOrRefusal] = {}
    payments: dict[int, tuple[Callback, datetime]] = {}
    for index, (report, received_at) in enumerate(reports):
        if isinstance(report, Refused):
            keep_refused(report)
        elif report.may_be_rounded and report.order_id in rounded:
            message = "No order has this ID. Send it as a string: JavaScript rounds such numbers."
            outcomes[index] = invalid("order_id", message)
        elif report.provider and report.order_id in foreign:
            continue
        elif report.kind in (SUCCEEDED, FAILED):
            payments[index] = report, received_at
        else:
            outcomes[index] = _record_notice(report, received_at)
    outcomes |= zip(payments, _record(list(payments.values())), strict=True)
    progress.follow([reports[at][0] for at in sorted(outcomes) if _is_row(outcomes[at])])
    return [outcomes.get(index) for index in range(len(reports))]


def keep_refused(refused: Refused) -> None:
    """News that may stand for money is never dropped. If it cannot be used, an operator gets it."""
    RefusedCallback.objects.get_or_create(
        digest=refused.digest,
        defaults={
            "provider": refused.provider,
            "reason": ascii(refused.reason)[1:-1],
            "content": refused.content.decode(errors="backslashreplace").replace("\0", r"\x00"),
        },
    )


def _record(callbacks: list[tuple[Callback, datetime]]) -> list[RowOrRefusal]:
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


def _is_row(outcome: RowOrRefusal) -> bool:
    return isinstance(outcome, Payment | Notice)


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
        f"""INSERT INTO orders_payment ({", ".join(_STORED)}, received_at, state, reason)
            SELECT *, '' FROM json_to_recordset(%(rows)s::json) AS told(
                payment_id text, order_id bigint, amount numeric, currency text,
                extra_amount numeric, discount_amount numeric, paid_at timestamptz, provider text,
                received_at timestamptz, state text)
            ON CONFLICT DO NOTHING RETURNING id, payment_id, state <> 'failed'""",
        list(rows.values()),
    )
    return {
        (name, succeeded): Payment(pk, **_UNTOUCHED, **rows[name, succeeded])
        for pk, name, succeeded in inserted
    }


def _checked(callback: Callback, payment: Payment, received_at: datetime) -> RowOrRefusal:
    """Compare a callback with its stored payment, which an earlier callback may have made."""
    if callback.kind == FAILED:
        return payment
    is_alike = same_currency(callback.currency, payment.currency)
    # A provider may tell of one payment in the shop's currency, and again in the buyer's.
    is_same_money = callback.amount == payment.amount if is_alike else bool(callback.provider)
    if callback.order_id != payment.order_id or not is_same_money:
        detail = "This payment_id is recorded with another order, amount or currency."
        return Problem(Code.KEY_REUSED, detail)
    says_more = (callback.extra_amount or callback.discount_amount) and not (
        payment.extra_amount or payment.discount_amount
    )
    return _record_notice(callback, received_at) if says_more or not is_alike else payment


def _record_notice(callback: Callback, received_at: datetime) -> Notice | Problem:
    if handler := notice_handler():
        return handler.record(callback, received_at)
    detail = "This news of a payment needs the feature refunds, which is not in FEATURES."
    return Problem(Code.INVALID_REQUEST, detail)
