"""This module divides a payment's tally into the dated refunds and disputes that make it up.

The notices are tallied again, one more at a time, and each change of a sum is a movement. So the
movements add up to the tally, and a notice that only repeats another makes none.
"""

import copy
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from orders.models import Notice, NoticeKind, Payment
from seckill.features.refunds.tally import ZERO, refunded_at_least, tally, worth

DISPUTES = (NoticeKind.DISPUTED, NoticeKind.WON, NoticeKind.LOST)
REFUNDS = (NoticeKind.REFUND, NoticeKind.RECORDED, NoticeKind.REFUND_FAILED)


@dataclass
class Movement:
    name: str  # This is the sender's ID, if it gave one.
    at: datetime
    amount: Decimal  # This much left the shop. It is negative if the money came back.


def movements(payment: Payment, notices: list[Notice]) -> dict[str, list[Movement]]:
    """Return the movements of each kind. Each notice must have its time as `at`."""
    told = _in_order(payment, notices)
    refunds, disputes, refunded, lost = [], [], ZERO, ZERO
    for count, notice in enumerate(told, 1):
        sums = tally(payment, told[:count])
        name = "" if notice.kind == NoticeKind.RECORDED else notice.refund_id
        if sums.money.refunded != refunded:
            refunds.append(Movement(name, notice.at, sums.money.refunded - refunded))
        if sums.lost != lost:
            disputes.append(Movement(name, notice.at, sums.lost - lost))
        refunded, lost = sums.money.refunded, sums.lost
    if (untold := refunded_at_least(payment, notices) - refunded) > 0:
        refunds.append(Movement("", payment.refunded_at or payment.received_at, untold))
    return {"refund": _named(refunds, told), "dispute": disputes + _harmless(disputes, told)}


def _in_order(payment: Payment, notices: list[Notice]) -> list[Any]:
    """Amounts are converted first, since a later notice may be the one that has the rate."""
    told: list[Any] = []
    for notice in map(copy.copy, notices):
        notice.amount, notice.currency = worth(notice, payment, notices), ""
        if notice.kind in REFUNDS + DISPUTES and notice.amount is not None:
            told.append(notice)
    return sorted(told, key=lambda each: (each.at, each.kind == NoticeKind.REFUND_FAILED, each.pk))


def _named(steps: list[Movement], told: list[Any]) -> list[Movement]:
    """Give each refund that has an ID one row, even if a total or an operator told of it first."""
    failed = {each.refund_id for each in told if each.kind == NoticeKind.REFUND_FAILED}
    never_made = failed - {step.name for step in steps}
    parts: dict[str, Movement] = {}
    for notice in told:
        name = notice.refund_id
        if notice.kind == NoticeKind.REFUND and name and name not in {*parts, *never_made}:
            parts[name] = Movement(name, notice.at, _take(steps, notice))
    return [each for each in (*parts.values(), *steps) if each.amount]


def _take(steps: list[Movement], part: Any) -> Decimal:
    """Take a refund's money out of its own step, and then out of the likeliest without an ID."""

    def unlikeliness(step: Movement) -> tuple[Any, ...]:
        return not step.name, step.amount != part.amount, abs(step.at - part.at)

    taken = ZERO
    for step in sorted(steps, key=unlikeliness):
        if step.name in ("", part.refund_id) and step.amount > 0:
            share = min(step.amount, part.amount - taken)
            step.amount, taken = step.amount - share, taken + share
    return taken


def _harmless(losses: list[Movement], told: list[Any]) -> list[Movement]:
    """A dispute that has cost nothing has a row of 0, from when it began."""
    news = [each for each in told if each.kind in DISPUTES]
    names = {each.refund_id for each in news if each.refund_id} or {each.refund_id for each in news}
    return [
        Movement(name, next(each.at for each in news if each.refund_id == name), ZERO)
        for name in sorted(names - {loss.name for loss in losses})
    ]
