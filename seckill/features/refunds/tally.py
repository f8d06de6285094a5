"""A tally says how much of a payment was refunded, is owed again, or was lost in a dispute.

It is made afresh from all of the payment's notices. So it does not depend on the order in which a
provider's events arrive, or on repeats. Nothing here reads or writes the database.

One refund may be told in three ways: as a part with an ID, inside a total refunded so far, and by
an operator. Each way is added up on its own, and the largest sum counts.
"""

from collections import defaultdict
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from inventory.common.money import decimals_of, same_currency
from orders.models import Dispute, Notice, NoticeKind, Payment

ZERO = Decimal(0)


class Tally(NamedTuple):
    refunded: Decimal
    recorded: Decimal  # This much of what was refunded has an operator's word for it.
    failed: Decimal  # These refunds failed, and none has been made since.
    lost: Decimal
    dispute: str


class _Item(NamedTuple):
    """An item is a notice with its amount in the payment's currency."""

    kind: str
    name: str
    amount: Decimal
    occurred_at: datetime | None
    number: int  # Notices are numbered as they arrive.

    def is_before(self, other: "_Item") -> bool:
        """Without both times, a failure is taken to follow its refund."""
        if self.kind == NoticeKind.RECORDED:
            return self.number < other.number
        return not (self.occurred_at and other.occurred_at) or self.occurred_at <= other.occurred_at


def tally(payment: Payment, notices: list[Notice]) -> Tally:
    items: defaultdict[str, list[_Item]] = defaultdict(list)
    for notice in sorted(notices, key=lambda each: (not each.occurred_at, each.occurred_at)):
        if (amount := worth(notice, payment, notices)) is not None:
            item = _Item(notice.kind, notice.refund_id, amount, notice.occurred_at, notice.pk)
            items[notice.kind].append(item)
    reported, recorded = items[NoticeKind.REFUND], items[NoticeKind.RECORDED]
    failures = _first_of_each(items[NoticeKind.REFUND_FAILED])
    by_operators = _sum_of_recorded(recorded, failures)
    refunded = min(payment.amount, max(by_operators, _sum_of_reported(reported, failures)))
    refunds = [each for each in (*reported, *recorded) if each.amount]
    unanswered = [each for each in failures if all(refund.is_before(each) for refund in refunds)]
    failed = min(payment.amount - refunded, _sum(unanswered))
    lost, dispute = _disputes(
        items[NoticeKind.DISPUTED], items[NoticeKind.WON], items[NoticeKind.LOST]
    )
    return Tally(refunded, by_operators, failed, min(payment.amount, lost), dispute)


def worth(notice: Notice, payment: Payment, notices: list[Notice]) -> Decimal | None:
    """Return a notice's amount in the payment's currency, or None if no rate is known.

    An amount in another currency counts as its share of the whole payment in that currency.
    """
    if notice.amount is None:
        namesakes = (each for each in notices if each.refund_id == notice.refund_id)
        with_amount = next((each for each in namesakes if each.amount is not None), None)
        if notice.refund_id and with_amount:
            return worth(with_amount, payment, notices)
        return payment.amount
    if not notice.currency or same_currency(notice.currency, payment.currency):
        return notice.amount
    for other in notices:
        if other.whole_amount and same_currency(other.currency, notice.currency):
            share = notice.amount / other.whole_amount
            return round(payment.amount * share, decimals_of(payment.currency))
    return None


def _sum_of_reported(refunds: list[_Item], failures: list[_Item]) -> Decimal:
    """A total includes the refunds that failed after it was reported, so those are taken off."""
    totals = [
        total.amount - _sum([each for each in failures if total.is_before(each)])
        for total in refunds
        if not total.name
    ]
    standing = [
        part
        for part in refunds
        if part.name
        and not any(each.name == part.name and part.is_before(each) for each in failures)
    ]
    nameless = [] if totals else [each for each in failures if not each.name]
    return max(ZERO, _sum(_first_of_each(standing)) - _sum(nameless), *totals)


def _sum_of_recorded(recorded: list[_Item], failures: list[_Item]) -> Decimal:
    total = ZERO
    for item in sorted([*recorded, *failures], key=lambda each: each.number):
        total = (
            total + item.amount
            if item.kind == NoticeKind.RECORDED
            else max(ZERO, total - item.amount)
        )
    return total


def _disputes(opened: list[_Item], won: list[_Item], lost: list[_Item]) -> tuple[Decimal, str]:
    """Return what was lost, and the word for it all. A lost dispute can still be won later."""
    still_lost = [
        loss
        for loss in _first_of_each(lost)
        if not any(win.name == loss.name and loss.is_before(win) for win in won)
    ]
    closed = {each.name for each in (*won, *lost)}
    is_open = "" not in closed and any(
        each.name not in closed if each.name else not closed for each in opened
    )
    words = {Dispute.LOST: still_lost, Dispute.OPEN: is_open, Dispute.WON: won}
    return _sum(still_lost), next((word.value for word in Dispute if words[word]), "")


def _first_of_each(items: list[_Item]) -> list[_Item]:
    """Several events may tell of the one refund or dispute that has an ID."""
    first: dict[object, _Item] = {}
    for item in items:
        first.setdefault(item.name or item.number, item)
    return list(first.values())


def _sum(items: list[_Item]) -> Decimal:
    return sum((each.amount for each in items), ZERO)
