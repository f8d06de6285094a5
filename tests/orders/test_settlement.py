from collections import Counter
from functools import partial

import pytest
from django.db import IntegrityError, connection

from inventory.live import claims
from inventory.live.keys import sale_key
from orders.models import Holding, Order
from orders.settlement import store
from tests import support
from tests.support import assert_sound, code, left, ordered, sale_row, settle, sweep, tamper, win


def failure(shop, sale, buyer, order_id):
    result = shop.result(sale, buyer, order_id).json()
    assert result["state"] == "failed"
    return result["code"]


def test_rival_settlers_store_each_claim_once(shop, monkeypatch):
    monkeypatch.setattr(claims, "BATCH", 7)
    sale = shop.create_sale(60)
    order_ids = {int(win(shop, sale, f"b{n}")) for n in range(60)}
    support.at_once(*[partial(settle, sale)] * 4)
    assert set(Order.objects.values_list("pk", flat=True)) == order_ids
    assert sale_row(sale).sold == 60
    assert_sound(sale)


def test_a_crash_between_commit_and_deletion_stores_nothing_twice(shop, monkeypatch):
    sale = shop.create_sale(5)
    order_id = win(shop, sale, "a")
    with monkeypatch.context() as patch, pytest.raises(support.Crash):  # noqa: PT012
        patch.setattr(claims, "ack", support.crash)
        settle(sale)
    assert_sound(sale)
    win(shop, sale, "b")
    settle(sale)
    assert (sale_row(sale).sold, shop.result(sale, "a", order_id).json()["state"]) == (2, "ordered")
    assert_sound(sale)


def test_a_crash_before_the_commit_loses_no_claim(shop, monkeypatch):
    sale = shop.create_sale(5)
    order_id = win(shop, sale, "a")
    with monkeypatch.context() as patch, pytest.raises(support.Crash):  # noqa: PT012
        patch.setattr(store.ledger, "record", support.crash)
        settle(sale)
    assert not Order.objects.exists()
    settle(sale)
    assert Order.objects.get().pk == int(order_id)


def test_postgres_refuses_units_that_redis_invented(shop):
    sale = shop.create_sale(2)
    tamper(sale, left=3)
    *_, last = (win(shop, sale, buyer) for buyer in "abc")
    settle(sale)
    assert failure(shop, sale, "c", last) == "sold_out"
    assert shop.order("c", last).json()["status"] == "failed"
    assert (sale_row(sale).sold, left(sale)) == (2, 0)  # That unit does not come back.
    assert_sound(sale)


def test_a_claim_past_the_limit_fails_and_gives_its_unit_back(shop, redis):
    sale = shop.create_sale(5)
    ordered(shop, sale, "a")
    redis.hdel(sale_key(sale, "buyers"), "a")
    second = win(shop, sale, "a", "second")
    win(shop, sale, "b")
    settle(sale)
    assert failure(shop, sale, "a", second) == "limit_reached"
    assert (sale_row(sale).sold, left(sale)) == (2, 3)


def test_the_constraints_hold_without_the_checks_in_python(shop, redis, monkeypatch):
    def grant_all(sale, batch):
        return [""] * len(batch), Counter(claim.buyer for claim in batch)

    monkeypatch.setattr(store, "_judge", grant_all)
    sale = shop.create_sale(2)
    tamper(sale, left=9, limit=9)
    for buyer, key in ["a1", "a2", "b1", "c1"]:
        win(shop, sale, buyer, key)
    settle(sale)
    assert sorted(Order.objects.values_list("buyer", flat=True)) == ["a", "b"]
    with pytest.raises(IntegrityError, match="holding_within_limit"):
        Holding.objects.update(units=2)
    with pytest.raises(IntegrityError, match="order_once_per_key"):
        Order.objects.update(buyer="a")


def test_a_claim_that_cannot_be_stored_fails_alone(shop):
    sale = shop.create_sale(9)
    order_ids = {buyer: win(shop, sale, buyer) for buyer in "abcde"}
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE orders_order ADD CONSTRAINT no_c CHECK (buyer <> 'c')")
        try:
            settle(sale)
        finally:
            cursor.execute("ALTER TABLE orders_order DROP CONSTRAINT no_c")
    assert sorted(Order.objects.values_list("buyer", flat=True)) == list("abde")
    assert (failure(shop, sale, "c", order_ids["c"]), left(sale)) == ("rejected", 5)
    assert_sound(sale)
    assert code(shop.buy(sale, "c", "again")) == 202


@pytest.mark.parametrize(
    "fields",
    [
        {"junk": 1},
        {"order": 5, "buyer": "a\0", "key": "k", "quantity": 1},
        {"order": 2**70, "b": "x", "k": "k", "q": 1},
    ],
)
def test_a_mangled_entry_does_not_block_the_stream(shop, redis, fields):
    sale = shop.create_sale(9)
    redis.xadd(sale_key(sale, "claims"), fields)
    order_id = win(shop, sale, "a")
    settle(sale)
    assert [order.pk for order in Order.objects.all()] == [int(order_id)]
    sweep()
    assert_sound(sale)


def test_a_claim_with_anothers_order_id_is_not_taken_for_stored(shop, redis):
    first, second = shop.create_sale(1), shop.create_sale(1)
    order_id = ordered(shop, first, "a")["id"]
    claim = {"order": order_id, "buyer": "b", "key": "k", "quantity": 1}
    redis.xadd(sale_key(second, "claims"), claim)
    settle(second)
    assert failure(shop, second, "b", order_id) == "rejected"
