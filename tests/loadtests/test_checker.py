import pytest

from loadtests.faults.checker import Row, check
from loadtests.faults.crowd import Attempt

WON = Attempt(1, "a", "k", "won", "1")
ROW = Row("1", "a", "k", 1, "pending_payment")


def violations(history, rows, state="", **changes):
    options = {"stock": 2, "on_sale": 2 - len(rows), "scarce_at": 5, "may_lose": False} | changes
    return " ".join(check(history, rows, state_of=lambda win: state, **options).violations)


def test_true_histories_pass():
    late = Attempt(6, "b", "k", "refused", "sold_out")
    assert violations([Attempt(0, "a", "k", "unknown", ""), WON, WON, late], [ROW]) == ""
    assert violations([WON], [], may_lose=True) == ""


@pytest.mark.parametrize(
    ("history", "rows", "options", "named"),
    [
        ([WON], [], {}, "purchases lost"),
        ([WON], [], {"may_lose": True, "state": "queued"}, "still promised"),
        ([WON], [ROW], {"stock": 0}, "oversold"),
        ([WON], [ROW._replace(quantity=2)], {}, "oversold"),
        ([WON], [ROW], {"on_sale": 0}, "stranded"),
        ([WON, WON._replace(detail="2")], [ROW], {}, "two order IDs"),
        ([WON, WON._replace(buyer="b")], [ROW], {}, "given twice"),
        ([WON], [ROW, ROW._replace(id="2", status="expired")], {}, "bought twice"),
        ([WON._replace(outcome="refused", detail="limit_reached")], [ROW], {}, "refused buyers"),
        ([WON._replace(outcome="refused", detail="sold_out")], [], {}, "false refusals"),
        ([WON._replace(outcome="refused", detail="not_found", at=9)], [], {}, "false refusals"),
    ],
)
def test_each_broken_promise_is_named(history, rows, options, named):
    assert named in violations(history, rows, **options)
