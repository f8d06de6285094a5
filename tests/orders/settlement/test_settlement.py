from collections import Counter
from datetime import timedelta
from functools import partial

import pytest
from django.db import IntegrityError, connection

from idgen import IdGenerator
from inventory.journal import backlog
from inventory.live.keys import sale_key
from inventory.models import Link
from orders import placing, settlement
from orders.audit import audit_sale
from orders.models import Holding, Order, RejectedClaim
from orders.tasks import settle_sales
from tests import support
from tests.support import (
    assert_sound,
    left,
    ordered,
    sale_row,
    settle,
    sweep,
    tamper,
    tamper_with_terms,
    win,
)


def failure(shop, sale, buyer, order_id):
    result = shop.result(sale, buyer, order_id).json()
    assert result["state"] == "failed"
    return result["code"]


def test_rival_settlers_store_each_claim_once(shop, monkeypatch):
    monkeypatch.setattr(settlement, "PAGE_SIZE", 7)
    sale = shop.create_sale(60)
    order_ids = {int(win(shop, sale, f"b{n}")) for n in range(60)}
    support.at_once(*[partial(settle, sale)] * 4)
    assert set(Order.objects.values_list("pk", flat=True)) == order_ids
    assert sale_row(sale).sold == 60
    assert_sound(sale)


def test_claims_become_orders_without_redis(shop):
    sale = shop.create_sale(5)
    order_id = win(shop, sale, "a")
    support.lose(sale)
    settle(sale)
    assert shop.result(sale, "a", order_id).json()["state"] == "ordered"
    assert not Link.objects.exists()


def test_a_crash_before_the_commit_loses_no_claim(shop, monkeypatch):
    sale = shop.create_sale(5)
    order_id = win(shop, sale, "a")
    with monkeypatch.context() as patch, pytest.raises(support.Crash):  # noqa: PT012
        patch.setattr(placing.outbox, "announce", support.crash)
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
    sweep()
    assert (sale_row(sale).sold, left(sale)) == (2, 0)  # That unit does not come back.
    assert_sound(sale)


def test_a_claim_past_the_limit_fails_and_gives_its_unit_back(shop, redis):
    sale = shop.create_sale(5)
    ordered(shop, sale, "a")
    redis.hdel(sale_key(sale, "records"), "a")
    second = win(shop, sale, "a", "second")
    win(shop, sale, "b")
    settle(sale)
    assert failure(shop, sale, "a", second) == "limit_reached"
    sweep()
    assert (sale_row(sale).sold, left(sale)) == (2, 3)


def test_the_constraints_hold_without_the_checks_in_python(shop, redis, monkeypatch):
    def grant_all(sale, batch):
        return [""] * len(batch), Counter(claim.buyer for claim in batch)

    monkeypatch.setattr(placing, "_judge", grant_all)
    for purchases, guard in [(["a1", "a2"], "holding_within"), (["a1", "b1", "c1"], "units left")]:
        sale = shop.create_sale(2)
        tamper(sale, left=9)
        tamper_with_terms(sale, limit=9)
        for buyer, key in purchases:
            win(shop, sale, buyer, key)
        settle(sale)
        assert guard in RejectedClaim.objects.get(sale=sale).reason
        assert Order.objects.filter(sale=sale).count() == len(purchases) - 1
    Holding.objects.all().delete()
    Order.objects.all().delete()
    sale = shop.create_sale(2)
    for buyer in "ab":
        ordered(shop, sale, buyer, "k")
    with pytest.raises(IntegrityError, match="holding_within_limit"):
        Holding.objects.update(units=2)
    with pytest.raises(IntegrityError, match="order_once_per_key"):
        Order.objects.update(buyer="a")


@pytest.mark.parametrize(
    ("change", "undo"),
    [
        ("ADD note text NOT NULL", "DROP note"),
        ("ADD CONSTRAINT no_c CHECK (buyer <> 'c')", "DROP CONSTRAINT no_c"),
        ("RENAME currency TO money", "RENAME money TO currency"),
    ],
)
def test_claims_wait_through_any_error_that_is_not_their_own(shop, monkeypatch, change, undo):
    monkeypatch.setattr("orders.reconciliation.sweep.GRACE_S", -60)
    sale = shop.create_sale(9)
    order_ids = {buyer: win(shop, sale, buyer) for buyer in "abcde"}
    with connection.cursor() as cursor:
        cursor.execute(f"ALTER TABLE orders_order {change}")
    try:
        settle_sales(sale)
        sweep()
        assert shop.result(sale, "c", order_ids["c"]).json()["state"] == "queued"
    finally:
        with connection.cursor() as cursor:
            cursor.execute(f"ALTER TABLE orders_order {undo}")
    monkeypatch.setattr(settlement, "RETRY_AFTER", timedelta(0))
    settle(sale)
    assert sorted(Order.objects.values_list("buyer", flat=True)) == list("abcde")
    assert_sound(sale)


def review(admin_client):
    rows = list(RejectedClaim.objects.values_list("pk", flat=True))
    action = {"action": "mark_reviewed", "_selected_action": rows}
    assert admin_client.post("/admin/orders/rejectedclaim/", action).status_code == 302


@pytest.mark.parametrize(
    "content",
    [
        '[["1","lost"]]',
        '[["1","lost\\u0000","k",1,0,""]]',
        f'[["{2**63}","lost","k",1,0,""]]',
        '[["1","lost","k",1,7,""]]',
        '[["1","lost","k",0,0,""]]',
        "lost",
    ],
)
def test_a_link_that_cannot_be_stored_is_kept_and_marked_and_stops_no_other(
    shop, admin_client, content
):
    sale = shop.create_sale(9)
    win(shop, sale, "lost")
    Link.objects.update(content=content)
    order_id = win(shop, sale, "a")
    settle(sale)
    assert [order.pk for order in Order.objects.all()] == [int(order_id)]
    sweep()
    kept = RejectedClaim.objects.get()
    assert (kept.content, left(sale)) == (content, 7)
    assert audit_sale(sale).broken[0].startswith("rejected_claims: 1 ")
    assert support.metric(shop, "seckill_claims_rejected") == 1
    assert "Rejected claims, which keep their units" in admin_client.get("/admin/").text
    assert kept.reason.partition(":")[0] in admin_client.get("/admin/orders/rejectedclaim/").text
    support.lose(sale)
    sweep()
    assert left(sale) == 7
    review(admin_client)
    sweep()
    assert (left(sale), RejectedClaim.objects.get().content) == (8, content)
    assert_sound(sale)


def test_one_claim_that_postgres_refuses_stops_no_other_in_its_link(shop, monkeypatch):
    sale = shop.create_sale(9)
    order_ids = {buyer: win(shop, sale, buyer) for buyer in "abc"}
    together = support.claims(sale)
    Link.objects.exclude(number=3).delete()
    backlog.set_claims(Link.objects.get(), together).save()
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE orders_order ADD CONSTRAINT no_b CHECK (buyer <> 'b')")
        try:
            settle(sale)
        finally:
            cursor.execute("ALTER TABLE orders_order DROP CONSTRAINT no_b")
    states = [shop.result(sale, *each).json()["state"] for each in order_ids.items()]
    assert states == ["ordered", "queued", "ordered"]
    assert (RejectedClaim.objects.get().units, left(sale)) == ({"0": 1}, 6)
    monkeypatch.setattr(settlement, "RETRY_AFTER", timedelta(0))
    settle(sale)
    assert shop.order("b", order_ids["b"]).json()["status"] == "pending_payment"
    assert_sound(sale)


def test_a_claim_with_anothers_order_id_is_not_taken_for_stored(shop, monkeypatch, admin_client):
    first, second = shop.create_sale(1), shop.create_sale(1)
    order_id = ordered(shop, first, "a")["id"]
    monkeypatch.setattr(IdGenerator, "take", lambda *_: [int(order_id)])
    win(shop, second, "b")
    settle(second)
    assert shop.result(second, "b", order_id).json()["state"] == "queued"
    review(admin_client)
    sweep()
    assert (failure(shop, second, "b", order_id), left(second)) == ("rejected", 1)
