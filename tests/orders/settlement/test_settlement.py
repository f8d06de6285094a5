from collections import Counter
from functools import partial

import msgspec
import pytest
from django.db import IntegrityError, connection

from idgen import IdGenerator
from inventory.live import claims
from inventory.live.keys import sale_key
from orders import placing
from orders.audit import audit_sale
from orders.models import Holding, Order, RejectedClaim
from orders.settlement import store
from orders.tasks import settle_sale
from tests import support
from tests.support import assert_sound, left, ordered, sale_row, settle, sweep, tamper, win


def failure(shop, sale, buyer, order_id):
    result = shop.result(sale, buyer, order_id).json()
    assert result["state"] == "failed"
    return result["code"]


def test_rival_settlers_store_each_claim_once(shop, monkeypatch):
    monkeypatch.setattr(claims, "PAGE_BYTES", 700)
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
    redis.hdel(sale_key(sale, "records"), "a")
    second = win(shop, sale, "a", "second")
    win(shop, sale, "b")
    settle(sale)
    assert failure(shop, sale, "a", second) == "limit_reached"
    assert (sale_row(sale).sold, left(sale)) == (2, 3)


def test_the_constraints_hold_without_the_checks_in_python(shop, redis, monkeypatch):
    def grant_all(sale, batch):
        return [""] * len(batch), Counter(claim.buyer for claim in batch)

    monkeypatch.setattr(placing, "_judge", grant_all)
    for purchases, guard in [(["a1", "a2"], "holding_within"), (["a1", "b1", "c1"], "units left")]:
        sale = shop.create_sale(2)
        tamper(sale, left=9, limit=9)
        for buyer, key in purchases:
            win(shop, sale, buyer, key)
        with pytest.raises(IntegrityError, match=guard):
            settle(sale)
    assert not Order.objects.exists()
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
        settle_sale(sale)
        sweep()
        assert shop.result(sale, "c", order_ids["c"]).json()["state"] == "queued"
    finally:
        with connection.cursor() as cursor:
            cursor.execute(f"ALTER TABLE orders_order {undo}")
    settle(sale)
    assert sorted(Order.objects.values_list("buyer", flat=True)) == list("abcde")
    assert_sound(sale)


def test_an_acknowledgement_spares_another_claim_with_the_same_stream_id(shop, redis, monkeypatch):
    sale, ack, later_win = shop.create_sale(5), claims.ack, []
    restore, stream = support.backup(sale), sale_key(sale, "batches")
    win(shop, sale, "a")

    def fail_over_then_ack(sale_id, batches, failures):
        restore()
        later_win.append(win(shop, sale, "b"))
        ((_, fields),) = redis.xrange(stream)
        redis.delete(stream)
        redis.xadd(stream, fields, batches[0].stream_id)
        ack(sale_id, batches, failures)

    with monkeypatch.context() as patch:
        patch.setattr(claims, "ack", fail_over_then_ack)
        settle(sale)
    settle(sale)
    assert shop.order("b", later_win[0]).json()["status"] == "pending_payment"


def test_a_lost_claim_is_not_called_an_order_once_a_later_one_is_settled(shop, redis):
    sale = shop.create_sale(5)
    lost = win(shop, sale, "a")
    redis.delete(sale_key(sale, "batches"))
    win(shop, sale, "b")
    settle(sale)
    assert [order.buyer for order in Order.objects.all()] == ["b"]
    assert shop.result(sale, "a", lost).status_code == 503


def rewrite_the_batch(redis, sale, change=lambda packed: packed, **fields):
    """Changes the one queued batch, as a faulty or a later version might have written it."""
    stream = sale_key(sale, "batches")
    ((stream_id, entry),) = redis.xrange(stream)
    entry = {name.decode(): value for name, value in entry.items()}
    entry["requests"] = msgspec.msgpack.encode(change(msgspec.msgpack.decode(entry["requests"])))
    redis.delete(stream)
    redis.xadd(stream, entry | fields, stream_id)


def test_a_batch_with_fields_that_the_reader_does_not_know_is_settled(shop, redis):
    sale = shop.create_sale(9)
    order_id = win(shop, sale, "a")
    wanted = [{"quantity": 1, "reference": "", "gift": True}]
    rewrite_the_batch(redis, sale, lambda packed: packed | {"new": [1], "wanted": wanted}, more="x")
    settle(sale)
    assert shop.result(sale, "a", order_id).json()["state"] == "ordered"
    assert_sound(sale)


@pytest.mark.parametrize(
    ("packed", "fields"),
    [
        ({"version": 2}, {}),
        ({"buyers": ["lost\0"]}, {}),
        ({"order_ids": [2**63]}, {}),
        ({"kinds": [7]}, {}),
        ({}, {"requests": b"lost\xc1"}),
        ({}, {"verdicts": "WW"}),
    ],
)
def test_what_cannot_be_read_is_kept_for_review_and_strands_nothing(
    shop, redis, admin_client, packed, fields
):
    sale = shop.create_sale(9)
    win(shop, sale, "lost")
    rewrite_the_batch(redis, sale, lambda before: before | packed, **fields)
    order_id = win(shop, sale, "a")
    settle(sale)
    assert [order.pk for order in Order.objects.all()] == [int(order_id)]
    sweep()
    kept = RejectedClaim.objects.get()
    assert ("lost" in kept.content, left(sale)) == (True, 8)
    assert [finding.partition(":")[0] for finding in audit_sale(sale).broken] == ["rejected_claims"]
    assert support.metric(shop, "seckill_claims_rejected") == 1
    assert "Its fields cannot be stored" in admin_client.get("/admin/orders/rejectedclaim/").text
    review = {"action": "mark_reviewed", "_selected_action": [kept.pk]}
    admin_client.post("/admin/orders/rejectedclaim/", review)
    assert_sound(sale)


def test_a_claim_with_anothers_order_id_is_not_taken_for_stored(shop, monkeypatch):
    first, second = shop.create_sale(1), shop.create_sale(1)
    order_id = ordered(shop, first, "a")["id"]
    monkeypatch.setattr(IdGenerator, "take", lambda *_: [int(order_id)])
    win(shop, second, "b")
    settle(second)
    assert failure(shop, second, "b", order_id) == "rejected"
    assert (RejectedClaim.objects.get().reason, left(second)) == ("id_taken", 1)
