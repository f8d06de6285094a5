"""Whatever happens to Redis, nobody is told anything that is later taken back."""

import pytest
from django.db import connection

from inventory.journal import links
from inventory.live import state
from inventory.live.keys import sale_key
from inventory.locks import locked_sale
from inventory.models import Head, Link, Sale, Variant
from loadtests.shop import FILL_RAFFLE, wait_for
from orders.models import Entry, Order
from orders.reconciliation.sweep import archive_sales
from seckill.features.raffles.jobs import make_offers
from seckill.operating.adjustments import adjust_stock
from seckill.operating.sales import set_paused
from tests import support
from tests.support import (
    assert_sound,
    backup,
    claims,
    code,
    left,
    lose,
    ordered,
    settle,
    sweep,
    win,
    win_soon,
)


def live_buyers(sale):
    settle(sale)
    return sorted(Order.objects.filter(sale=sale).values_list("buyer", "status"))


def pending(buyers):
    return [(buyer, "pending_payment") for buyer in buyers]


def test_a_202_is_in_postgres_before_it_is_sent_and_needs_no_worker(shop):
    sale = shop.create_sale(5)
    for buyer in "abc":
        order_id = int(win(shop, sale, buyer))
        assert (order_id, buyer) in [(claim.order_id, claim.buyer) for claim in claims(sale)]
    assert not Order.objects.exists()
    assert_sound(sale)


@pytest.mark.parametrize("text", ['"a/b"\\', "tab\tand\nline\n\nfeeds", "张三\x7f😀", "1e3"])
def test_a_claims_text_comes_through_the_journal_as_it_is(shop, text):
    sale = shop.create_sale(5)
    order = ordered(shop, sale, "a", 'k"/\\k', reference=text)
    assert (order["reference"], Order.objects.get().idempotency_key) == (text, 'k"/\\k')


def test_a_link_names_only_winners(shop):
    sale = shop.create_sale(3)
    buy = [lambda n=n: shop.buy(sale, f"b{n}", "k", reference=f"r{n}") for n in range(30)]
    winners = {n for n, answer in enumerate(support.at_once(*buy)) if answer.status_code == 202}
    content = "".join(Link.objects.values_list("content", flat=True))
    assert {n for n in range(30) if f'"b{n}"' in content or f'"r{n}"' in content} == winners


def test_an_emptied_redis_loses_no_claim_and_its_result_is_never_a_404(shop, other_shop):
    sale = shop.create_sale(1)
    order_id = win(shop, sale, "a")
    lose(sale)
    assert code(other_shop.result(sale, "a", order_id)) == "unavailable"
    sweep()
    assert other_shop.result(sale, "a", order_id).json()["state"] == "queued"
    assert (win(other_shop, sale, "a"), left(sale)) == (order_id, 0)
    assert live_buyers(sale) == pending("a")
    assert_sound(sale)


@pytest.mark.parametrize("is_settled", [False, True])
def test_an_older_copy_of_a_sale_that_has_sold_out_sells_nothing(shop, other_shop, is_settled):
    sale = shop.create_sale(2)
    restore = backup(sale)
    for buyer in "ab":
        win(shop, sale, buyer)
    if is_settled:
        settle(sale)
    wait_for(lambda: not support.is_flagged(shop, sale), every=0.6)
    for gate in (other_shop, shop):  # One has never heard of the sale, and the other has.
        restore()
        assert code(gate.buy(sale, "c", "k")) == "unavailable"
    sweep()
    assert (live_buyers(sale), left(sale)) == (pending("ab"), 0)
    assert_sound(sale)


def test_a_push_that_ignored_the_parent_would_sell_those_units_again(shop, other_shop):
    """This is the control of the test above."""
    sale = shop.create_sale(1)
    restore, head = backup(sale), links.read_head(sale)
    ordered(shop, sale, "a")
    restore()
    Head.objects.filter(chain=sale).update(links=[int(head.id)])
    win(other_shop, sale, "b")
    assert live_buyers(sale) == [("a", "pending_payment"), ("b", "failed")]


def test_an_older_copy_that_is_sold_out_refuses_no_winner_and_raises_no_flag(shop, other_shop):
    sale = shop.create_sale(1)
    first = ordered(shop, sale, "first")["id"]
    restore = backup(sale)
    shop.cancel("first", first)
    order_id = win_soon(shop, sale, "a")
    for ask in (
        lambda: other_shop.buy(sale, "a", "key-of-a"),
        lambda: shop.buy(sale, "a", "key-of-a"),
        lambda: other_shop.result(sale, "a", order_id),
    ):
        restore()
        assert code(ask()) == "unavailable"
        assert not support.is_flagged(other_shop, sale)
    sweep()
    assert win(other_shop, sale, "a") == order_id


CHANGES = {
    "ended": ("POST", "/end", None),
    "paused": ("POST", "/pause", None),
    "not_eligible": ("PATCH", "", {"required_claim": {"name": "tier", "value": "gold"}}),
    "sold_out": ("POST", "/stock", {"delta": -5, "reason": "damaged"}),
}


@pytest.mark.parametrize("refusal", CHANGES)
def test_an_older_copy_undoes_no_change_of_an_operator(shop, other_shop, refusal):
    sale, (method, path, body) = shop.create_sale(5), CHANGES[refusal]
    restore = backup(sale)
    shop.operate(method, f"sales/{sale}{path}", body).raise_for_status()
    restore()
    assert code(other_shop.buy(sale, "a", "k")) == "unavailable"
    sweep()
    support.tamper(sale, ready_ms=0)
    assert code(other_shop.buy(sale, "a", "k")) == refusal
    assert live_buyers(sale) == []


def test_a_pause_while_redis_is_away_holds_when_it_is_back(shop):
    sale = shop.create_sale(5)
    restore = backup(sale)
    lose(sale)
    set_paused(sale_id=sale, paused=True)
    restore()
    assert code(shop.buy(sale, "a", "k")) == "unavailable"
    sweep()
    assert code(shop.buy(sale, "a", "k")) == "paused"


def revive(shop, sale, order):
    assert shop.pay(order).json()["state"] == "applied"


def offer(shop, sale, order):
    with connection.cursor() as cursor:
        cursor.execute(FILL_RAFFLE, [sale, 1])
    Entry.objects.update(state="waiting", rank=1)
    Variant.objects.update(has_waiters=True)
    make_offers()


@pytest.mark.parametrize("take_the_unit", [revive, offer])
def test_an_older_copy_undoes_no_revival_and_no_offer(shop, other_shop, take_the_unit):
    sale = shop.create_sale(1, late_payment="accept", waiting_list=True)
    order = ordered(shop, sale, "a")
    support.expire_all()
    support.tamper(sale, leased_until_ms=0)
    restore = backup(sale)
    take_the_unit(shop, sale, order)
    assert support.sale_row(sale).sold == 1
    restore()
    assert code(other_shop.buy(sale, "b", "k")) == "unavailable"
    sweep()
    assert left(sale) == 0
    assert_sound(sale)


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        (lambda sale: set_paused(sale_id=sale, paused=False), "paused"),
        (lambda sale: adjust_stock(sale_id=sale, delta=-5, reason="-"), "paused"),
    ],
)
def test_nobody_is_answered_by_a_change_that_was_rolled_back(shop, change, refusal):
    sale = shop.create_sale(5)
    set_paused(sale_id=sale, paused=True)
    with pytest.raises(support.Crash), locked_sale(sale):  # noqa: PT012
        change(sale)
        raise support.Crash
    assert code(shop.buy(sale, "a", "k")) == "unavailable"
    sweep()
    assert (code(shop.buy(sale, "a", "k")), left(sale)) == (refusal, 5)
    assert live_buyers(sale) == []
    assert_sound(sale)


@pytest.mark.parametrize(
    "push",
    [
        lambda shop, sale: win(shop, sale, "a"),
        lambda shop, sale: win(shop, sale, "b"),
        lambda shop, sale: shop.operate("POST", f"sales/{sale}/pause"),
        lambda shop, sale: sweep(),
    ],
    ids=["retry", "next winner", "operator", "sweep"],
)
def test_the_tail_of_a_gate_that_died_is_pushed_without_a_rebuild(shop, other_shop, push):
    sale = shop.create_sale(5)
    with support.pushes_lost():
        assert code(shop.buy(sale, "a", "key-of-a")) == "unavailable"
    assert claims(sale) == []
    assert_sound(sale)
    push(other_shop, sale)
    assert ("a", "pending_payment") in live_buyers(sale)
    assert int(win(shop, sale, "a")) == Order.objects.get(buyer="a").pk
    assert support.sale_row(sale).rebuilds == 0
    assert_sound(sale)


def test_a_key_whose_link_was_evicted_before_the_push_is_not_replayed(shop, redis):
    sale = shop.create_sale(1)
    with support.pushes_lost():
        shop.buy(sale, "a", "key-of-a")
    redis.delete(sale_key(sale, "tail"))
    assert code(shop.buy(sale, "a", "key-of-a")) == "unavailable"
    sweep()
    assert int(win_soon(shop, sale, "a")) == claims(sale)[0].order_id


def test_the_tail_stays_short(shop, redis):
    sale = shop.create_sale(50)
    for n in range(20):
        win(shop, sale, f"b{n}")
    assert redis.llen(sale_key(sale, "tail")) == 1
    sweep()
    assert not redis.exists(sale_key(sale, "tail"))


def test_a_sale_with_a_claim_is_neither_deleted_nor_unpublished_even_if_redis_is_empty(shop):
    sale = shop.create_sale(5)
    win(shop, sale, "a")
    lose(sale)
    Sale.objects.filter(pk=sale).update(starts_at=support.later(minutes=5))
    assert code(shop.operate("DELETE", f"sales/{sale}")) == "invalid_transition"
    assert code(shop.operate("PATCH", f"sales/{sale}", {"draft": True})) == "invalid_transition"
    assert live_buyers(sale) == pending("a")


@pytest.mark.parametrize(("method", "body"), [("DELETE", None), ("PATCH", {"draft": True})])
def test_an_older_copy_brings_no_deleted_or_unpublished_sale_back(shop, method, body):
    sale = shop.create_sale(5, starts_in_s=600)
    support.tamper_with_terms(sale, starts_ms=0)
    restore = backup(sale)
    shop.operate(method, f"sales/{sale}", body).raise_for_status()
    restore()
    assert code(shop.buy(sale, "a", "k")) == "not_found"
    assert not Link.objects.exists()


def test_an_older_copy_brings_no_archived_sale_back(shop):
    sale = shop.create_sale(5)
    restore = backup(sale)
    sweep(hours=3)
    archive_sales(now=support.later(hours=28))
    restore()
    assert code(shop.buy(sale, "a", "k")) == "ended"
    wait_for(lambda: sweep() or not state.exists(sale))
    assert not Link.objects.exists()
