"""A tally says how much of a payment was refunded, is owed again, or was lost in a dispute.

It is made afresh from all of the payment's notices. So it does not depend on the order in which a
provider's events arrive, or on repeats. Nothing here reads or writes the database.

One refund may be told in three ways: as a part with an ID, inside a total refunded so far, and by
an operator. Each way is added up on its own, and the largest sum counts. The shipping and tax
inside the refunds are added up in the same way.
"""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from inventory.common.money import decimals_of, same_currency
from orders.models import Dispute, Notice, NoticeKind, Payment

ZERO = Decimal(0)


class Sums(NamedTuple):
    refunded: Decimal
    recorded: Decimal  # This much of what was refunded has an operator's word for it.
    failed: Decimal  # These refunds failed, and none has been made since.


class Tally(NamedTuple):
    money: Sums
    extra: Sums  # This is the shipping and tax inside `money`.
    lost: Decimal
    dispute: str


class _Item(NamedTuple):
    """An item is a notice with its amounts in the payment's currency."""

    kind: str
    name: str
    amount: Decimal
    extra: Decimal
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
            extra = notice.extra_amount
            if notice.amount and amount != notice.amount:
                extra = round(extra * amount / notice.amount, decimals_of(payment.currency))
            facts = notice.refund_id, amount, extra, notice.occurred_at, notice.pk
            items[notice.kind].append(_Item(notice.kind, *facts))
    refunds = items[NoticeKind.REFUND] + items[NoticeKind.RECORDED]
    failures = _first_of_each(items[NoticeKind.REFUND_FAILED])
    made = [each for each in refunds if each.amount]
    unanswered = [each for each in failures if all(refund.is_before(each) for refund in made)]
    money = _sums(refunds, failures, unanswered, most=payment.amount)
    extra_of = _extras(payment, refunds + items[NoticeKind.REFUND_FAILED])
    of_extras = (list(map(extra_of, each)) for each in (refunds, failures, unanswered))
    extras = Sums(*map(min, _sums(*of_extras, most=payment.extra_amount), money))
    lost, dispute = _disputes(
        items[NoticeKind.DISPUTED], items[NoticeKind.WON], items[NoticeKind.LOST]
    )
    return Tally(money, extras, min(payment.amount, lost), dispute)


def refunded_at_least(payment: Payment, notices: list[Notice]) -> Decimal:
    """Only a failure lowers what was refunded. Earlier releases kept no notice of an operator's."""
    has_failure = any(notice.kind == NoticeKind.REFUND_FAILED for notice in notices)
    return ZERO if has_failure else payment.refunded_amount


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


def _sums(
    refunds: list[_Item], failures: list[_Item], unanswered: list[_Item], *, most: Decimal
) -> Sums:
    reported = [each for each in refunds if each.kind == NoticeKind.REFUND]
    by_operators = [each for each in refunds if each.kind == NoticeKind.RECORDED]
    recorded = min(most, _sum_of_recorded(by_operators, failures))
    refunded = min(most, max(recorded, _sum_of_reported(reported, failures)))
    return Sums(refunded, recorded, min(most - refunded, _sum(unanswered)))


def _extras(payment: Payment, told: list[_Item]) -> Callable[[_Item], _Item]:
    """Return a function that gives an item its shipping and tax as its amount.

    Not every event about a refund says how much that is, so an item may borrow it from another.
    """
    if not any(each.extra for each in told):
        return lambda item: item._replace(amount=ZERO)
    totals = [each for each in told if each.kind == NoticeKind.REFUND and not each.name]
    # Each step from one total to the next is a refund too.
    steps = [
        later._replace(amount=later.amount - total.amount, extra=later.extra - total.extra)
        for total, later in pairwise(sorted(totals, key=lambda each: (each.amount, each.extra)))
    ]

    def extra_of(item: _Item) -> _Item:
        alike = [item, *(each for each in told if item.name and each.name == item.name)]
        if item.kind == NoticeKind.REFUND_FAILED and not any(each.extra for each in alike):
            alike += [each for each in (*told, *steps) if each.amount == item.amount]
        beyond_the_goods = item.amount - (payment.amount - payment.extra_amount)
        return item._replace(amount=max(beyond_the_goods, *(each.extra for each in alike)))

    return extra_of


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
