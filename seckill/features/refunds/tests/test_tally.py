"""The shipping and tax inside a payment's refunds add up the same in any order of arrival."""

import itertools
from decimal import Decimal

import pytest

from orders.models import Notice, Payment
from seckill.features.refunds.tally import tally

# Each has its notices as (kind, name, amount, extra), and then the extra refunded and failed.
CASES = {
    "the later step of two totals fails": (
        [("refund", "", 20, 1), ("refund", "", 75, 6), ("unrefunded", "", 55, 0)],
        (1, 5),
    ),
    "one of two parts fails": (
        [("refund", "a", 55, 5), ("refund", "b", 22, 2), ("unrefunded", "b", None, 0)],
        (5, 2),
    ),
    "a part is told with and without it": (
        [("refund", "a", 55, 0), ("refund", "a", 55, 5), ("refund", "b", 22, 2)],
        (7, 0),
    ),
    "one refund is told in all three ways": (
        [("refund", "a", 55, 5), ("refund", "", 55, 5), ("recorded", "x", 55, 5)],
        (5, 0),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_extra_amounts_do_not_depend_on_the_order(name):
    told, expected = CASES[name]
    payment = Payment(amount=Decimal(110), extra_amount=Decimal(10), currency="USD")
    for telling in itertools.permutations(told):
        notices = [
            Notice(pk, kind=kind, refund_id=part, amount=amount, extra_amount=extra, currency="")
            for pk, (kind, part, amount, extra) in enumerate(telling)
        ]
        sums = tally(payment, notices).extra
        assert (sums.refunded, sums.failed) == expected, telling
