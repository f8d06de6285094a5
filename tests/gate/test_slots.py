"""A sale opens in each of its slots, with one stock and one limit."""

import pytest

from inventory.models import Sale
from inventory.slots import Slot, withheld
from loadtests.shop import wait_for
from orders import outbox
from orders.audit import audit_sale
from orders.reconciliation.rebuild import rebuild
from tests.support import (
    assert_sound,
    code,
    events,
    expire_all,
    lose,
    ordered,
    pass_time,
    sale_row,
    settle,
    slot,
    win,
    win_soon,
)

HOUR = 3600


def hours(*units):
    """The first slot is running, and another begins every two hours."""
    return [slot(2 * n * HOUR - 60, (2 * n + 1) * HOUR, each) for n, each in enumerate(units)]


def shown(shop, sale, **expected):
    wait_for(lambda: shop.sale(sale).items() >= expected.items(), 5)
    listed = shop.get(f"/api/v1/sales?state={expected['state']}").json()["results"]
    assert [(each["id"], each["state"]) for each in listed] == [(sale, expected["state"])]


def from_the_flag(shop, sale):
    """Only a flag answers a request that has no token with anything but 401."""
    return code(shop.post(f"/api/v1/sales/{sale}/purchases", headers={"Idempotency-Key": "k"}))


@pytest.mark.parametrize(
    ("units", "expected"),
    [
        ([None, None], [0, 0]),
        ([2, 3, None], [8, 5, 0]),
        ([None, 3], [3, 0]),
        ([2, 0, 2], [8, 8, 6]),
        ([6, None, 6], [4, 4, 0]),
        ([20, 20], [0, 0]),
    ],
)
def test_later_slots_withhold_their_units(units, expected):
    assert withheld([Slot(None, None, each) for each in units], 10) == expected


def test_what_a_slot_does_not_sell_or_gets_back_goes_on_in_the_next(shop, settings):
    settings.SECKILL_SALE_EVENTS = True
    sale = shop.create_sale(6, slots=hours(3, 1, None))
    shown(shop, sale, state="open", remaining=3)
    first = ordered(shop, sale, "a")
    win(shop, sale, "b")

    pass_time(sale, 1.5 * HOUR)
    assert code(shop.buy(sale, "c", "k")) == "not_started"
    assert win(shop, sale, "a") == first["id"]
    shown(shop, sale, state="scheduled", remaining=2)
    assert code(shop.cancel("a", first["id"])) == 200

    pass_time(sale, HOUR)
    assert code(shop.buy(sale, "b", "again")) == "limit_reached"
    for buyer in "cde":
        win(shop, sale, buyer)
    assert code(shop.buy(sale, "f", "k")) == "sold_out"
    settle(sale)
    shown(shop, sale, state="sold_out", remaining=0)
    lose(sale), rebuild(sale_id=sale)
    wait_for(lambda: code(shop.buy(sale, "f", "k")) == "sold_out")
    outbox.announce_starts_and_ends()
    assert "sale.ended" not in [each["type"] for each in events(shop)]

    pass_time(sale, 2 * HOUR)
    win_soon(shop, sale, "f"), settle(sale)
    pass_time(sale, HOUR)
    assert code(shop.buy(sale, "g", "k")) == "ended"
    outbox.announce_starts_and_ends()
    (ended,) = [each["data"] for each in events(shop) if each["type"] == "sale.ended"]
    assert ended["remaining"] == 1
    assert_sound(sale)


def test_a_slot_releases_its_units_over_all_variants(shop):
    sale = shop.create_sale({"S": 5, "M": 5}, slots=hours(3, None), per_buyer_limit=5)
    win(shop, sale, "a", sku="S", quantity=2)
    assert code(shop.buy(sale, "b", "k", sku="M", quantity=2)) == "not_enough_stock"
    assert [each["remaining"] for each in shop.sale(sale)["variants"]] == [1, 1]
    win(shop, sale, "b", sku="M")
    assert code(shop.buy(sale, "c", "k", sku="M")) == "sold_out"


def test_the_flag_refuses_between_slots_and_ends_before_the_next(shop, redis):
    sale = shop.create_sale(2, slots=[slot(-60, -30, 1), slot(HOUR, 2 * HOUR, 1)])
    wait_for(lambda: shop.buy(sale, "a", "k") and from_the_flag(shop, sale) == "not_started")
    pass_time(sale, HOUR - 1.5)
    opens_at = sale_row(sale).slots[1].starts_at.timestamp()
    refused_at = []
    while True:  # No refusal may be asked for after the start, however slow the machine is.
        seconds, microseconds = redis.time()
        if code(shop.buy(sale, "a", "k")) == 202:
            break
        refused_at.append(seconds + microseconds / 1e6)
    assert all(time < opens_at for time in refused_at)


def test_a_purchase_url_is_given_only_in_a_slot(shop):
    sale = shop.create_sale(2, entry="ticket", slots=hours(1, 1))
    ask = lambda: shop.post(f"/api/v1/sales/{sale}/tickets", headers=shop.as_buyer("a"))  # noqa: E731
    assert ask().is_success
    pass_time(sale, 1.5 * HOUR)
    assert code(ask()) == "not_started"


def test_a_late_payment_takes_no_unit_of_a_later_slot(shop):
    sale = shop.create_sale(2, slots=hours(1, 1), late_payment="accept")
    late = ordered(shop, sale, "a")
    expire_all()
    win_soon(shop, sale, "b")
    assert shop.pay(late).json()["state"] == "refund_due"
    assert_sound(sale)


def test_only_slots_that_have_not_begun_can_be_edited(shop):
    sale = shop.create_sale(9, slots=(slots := hours(1, 1)))

    def edit(**changes):
        answer = shop.operate("PATCH", f"sales/{sale}", changes)
        return answer.json().get("detail", answer.status_code)

    assert "has begun" in edit(slots=[slots[0] | {"units": 2}, slots[1]])
    assert "has begun" in edit(slots=slots[1:])
    assert "in the future" in edit(slots=[slot(-900, -800), *slots])
    assert "fixed" in edit(slots=[])
    assert "follows from the slots" in edit(ends_at=slot(0, 9 * HOUR)["ends_at"])
    assert "Each slot needs it" in edit(slots=[slots[0], {"units": 1}])
    assert "waiting list" in edit(waiting_list=True)
    read = shop.operate("GET", f"sales/{sale}").json()
    assert shop.operate("PUT", f"sales/{sale}", read).json() == read
    assert edit(slots=[last := slot(5 * HOUR, 6 * HOUR, 4), slots[0]]) == 200
    assert sale_row(sale).ends_at.isoformat() == last["ends_at"]


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"slots": [slot(9, 1)]}, "after its start"),
        ({"slots": [slot(1, 9), slot(5, 20)]}, "overlap"),
        ({"slots": [slot(1, 9, -1)]}, "greater than or equal to 0"),
        ({"slots": [slot(n, n + 0.5) for n in range(101)]}, "100"),
        ({"slots": [slot(1, 9)], "entry": "queue"}, "waiting room"),
        ({"slots": [slot(1, 9)], "entry": "raffle"}, "raffle"),
        ({"slots": [slot(1, 9) | {"stock": 1}]}, "stock"),
        ({"slots": [None]}, "null"),
        ({}, "starts_at"),
    ],
    ids=range(9),
)
def test_slots_that_cannot_work_are_refused_with_the_cause(shop, terms, cause):
    goods = shop.operate("POST", "goods", {"name": "Kettle"}).json()["id"]
    sale = {"goods": goods, "price": "1", "currency": "CNY", "stock": 5}
    answer = shop.operate("POST", "sales", sale | terms)
    assert (code(answer), cause in answer.text) == ("invalid_request", True), answer.text


def test_the_audit_finds_more_sold_than_the_slots_have_released(shop):
    sale = shop.create_sale(5, slots=hours(2, 3))
    ordered(shop, sale, "a"), ordered(shop, sale, "b")
    first, second = sale_row(sale).slots
    Sale.objects.update(slots=[Slot(first.starts_at, first.ends_at, 1), second])
    assert [each.partition(":")[0] for each in audit_sale(sale).broken] == ["over_slots"]
