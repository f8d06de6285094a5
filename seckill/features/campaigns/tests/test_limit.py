"""A campaign's limit holds across its sales, whatever happens to Redis."""

from datetime import timedelta
from functools import partial

import pytest
from django.db import IntegrityError, transaction

from inventory.journal import links
from inventory.live import state
from inventory.live.keys import campaign_key, sale_key
from inventory.locks import locked_sale
from inventory.models import Head, Sale
from loadtests.shop import wait_for
from orders import batch_sql
from orders.audit import audit_sale, repair
from orders.models import CampaignHolding, Loss, Order
from orders.reconciliation.sweep import archive_sales
from tests.entries import draw_raffles, enter, make_due, make_offers, raffle, states
from tests.support import (
    assert_sound,
    at_once,
    backup,
    code,
    events,
    expire_all,
    keys_of,
    later,
    lose,
    ordered,
    place,
    pushes_lost,
    sale_row,
    settle,
    slot,
    sweep,
    win,
    win_soon,
)


def sales_of(shop, limit, count=2, stock=5, **terms):
    campaign = shop.create_campaign(limit)
    return campaign, *(shop.create_sale(stock, campaign=campaign, **terms) for _ in range(count))


def refusing_limit(shop, sale, buyer, key="again", **body):
    """Waits out a rebuild, and then says whose limit has refused."""
    answer = wait_for(lambda: code(a := shop.buy(sale, buyer, key, **body)) != "unavailable" and a)
    assert code(answer) == "limit_reached"
    return answer.json()["limit"]


def assert_all_sound(*sales):
    for sale in sales:
        settle(sale), assert_sound(sale)
    assert not Order.objects.filter(status="failed")


def test_the_limit_counts_units_over_all_sales_and_a_refusal_says_whose_it_was(shop, other_shop):
    _, first, second = sales_of(shop, 3, per_buyer_limit=2)
    outside = shop.create_sale(5)
    won = win(shop, first, "a", quantity=2)
    assert refusing_limit(shop, first, "a") == "sale"
    assert refusing_limit(other_shop, second, "a", quantity=2) == "campaign"
    assert "campaign" in shop.buy(second, "a", "more", quantity=2).json()["detail"]
    win(other_shop, second, "a"), win(shop, outside, "a"), win(shop, second, "b", quantity=2)
    assert win(other_shop, first, "a", quantity=2) == won
    assert shop.result(first, "a", won).json()["state"] == "queued"
    assert_all_sound(first, second, outside)


def test_a_buyer_who_races_for_every_sale_wins_only_the_limit(shop, other_shop):
    _, *sales = sales_of(shop, 2, count=6)
    asking = [
        (each, sale, buyer) for each in (shop, other_shop) for sale in sales for buyer in "ab"
    ]
    tries = [partial(each.buy, sale, buyer, f"{each.base_url}") for each, sale, buyer in asking]
    answers = [code(answer) for answer in at_once(*tries)]
    assert (answers.count(202), set(answers)) == (4, {202, "limit_reached"})
    assert_all_sound(*sales)
    assert sorted(Order.objects.values_list("buyer", flat=True)) == list("aabb")


def test_a_cancellation_or_an_expiry_gives_the_allowance_back(shop):
    _, first, second = sales_of(shop, 1, late_payment="accept")
    assert code(shop.cancel("a", ordered(shop, first, "a")["id"])) == 200
    late = ordered(shop, second, "a")
    expire_all()
    win(shop, first, "a", "third")  # Only Redis and the journal know of this one.
    assert shop.pay(late).json()["state"] == "refund_due"
    assert Order.objects.get(pk=late["id"]).refund_due
    assert_all_sound(first, second)


def test_a_revival_counts_against_the_limit(shop):
    _, first, second = sales_of(shop, 1, late_payment="accept")
    late = ordered(shop, first, "a")
    expire_all()
    restore = backup(first)
    assert shop.pay(late).json()["state"] == "applied"
    assert refusing_limit(shop, second, "a") == "campaign"
    restore()
    assert code(shop.buy(second, "a", "k")) == "unavailable"
    sweep()
    assert refusing_limit(shop, second, "a") == "campaign"
    assert_all_sound(first, second)


@pytest.mark.parametrize("is_settled", [False, True])
@pytest.mark.parametrize("fault", ["older copy", "emptied", "held", "chain", "tail", "one sale"])
def test_no_loss_in_redis_gives_a_buyer_a_fresh_limit(shop, other_shop, redis, fault, is_settled):
    campaign, first, second = sales_of(shop, 1)
    restore, won = backup(first), win(shop, first, "a")
    if is_settled:
        settle(first)
    faults = {"older copy": restore, "emptied": partial(lose, first)}
    key = (
        sale_key(first, chain=-campaign) if fault == "one sale" else campaign_key(-campaign, fault)
    )
    faults.get(fault, partial(redis.delete, key))()
    assert code(other_shop.buy(second, "a", "k")) in ("unavailable", "limit_reached")
    sweep()
    assert refusing_limit(other_shop, second, "a") == "campaign"
    assert win_soon(shop, first, "a") == won
    win_soon(shop, second, "b")
    assert_all_sound(first, second)


def test_the_sweep_pushes_the_link_of_a_gate_that_died(shop):
    _, first, second = sales_of(shop, 1)
    shop.sale(first)
    with pushes_lost():
        answers = at_once(partial(shop.buy, first, "a", "k"), partial(shop.buy, second, "b", "k"))
    assert list(map(code, answers)) == ["unavailable"] * 2
    assert_sound(first), assert_sound(second)
    sweep()
    assert_all_sound(first, second)
    assert set(Order.objects.values_list("sale", "buyer")) == {(first, "a"), (second, "b")}
    assert (sale_row(first).rebuilds, sale_row(second).rebuilds) == (0, 0)


def test_a_sale_joins_a_running_campaign_without_a_rebuild_and_only_as_a_draft(shop):
    campaign, first = sales_of(shop, 1, count=1)
    win(shop, first, "a")
    second = shop.create_sale(5, starts_in_s=600)
    assert code(shop.buy(second, "a", "k")) == "not_started"
    assert "Only a draft" in shop.operate("PATCH", f"sales/{second}", {"campaign": campaign}).text
    for change in ({"draft": True}, {"campaign": campaign, "starts_at": f"{later(seconds=-1)}"}):
        assert code(shop.operate("PATCH", f"sales/{second}", change)) == 200
    assert code(shop.operate("PATCH", f"sales/{second}", {"draft": False})) == 200
    assert code(shop.buy(second, "a", "k")) == "limit_reached"
    assert code(shop.buy(second, "b", "k")) == 202
    assert shop.sale(second)["campaign"] == campaign
    sweep()
    assert sale_row(first).rebuilds == 0
    assert_all_sound(first, second)


def test_an_older_copy_cannot_sell_a_sale_that_has_since_been_deleted(shop):
    _, first, second = sales_of(shop, 1)
    restore = backup(first)
    shop.sale(second)
    assert code(shop.operate("DELETE", f"sales/{second}")) == 204
    restore()
    repair(sale_id=first)
    win_soon(shop, first, "a")
    assert code(shop.buy(second, "b", "k")) == "not_found"
    assert_all_sound(first)


def test_the_limit_can_rise_at_any_time_and_fall_only_before_a_start(shop):
    campaign, first, second = sales_of(shop, 3, starts_in_s=600)
    change = partial(shop.operate, "PATCH", f"campaigns/{campaign}")
    assert code(change({"per_buyer_limit": 1})) == 200
    for sale in (first, second):
        shop.operate("PATCH", f"sales/{sale}", {"starts_at": f"{later(seconds=-1)}"})
    win(shop, first, "a")
    assert refusing_limit(shop, second, "a") == "campaign"
    restore = backup(first)
    assert code(change({"per_buyer_limit": None})) == 200
    assert "can only rise" in change({"per_buyer_limit": 9}).text
    restore(), sweep()
    win_soon(shop, second, "a")
    assert "with sales" in shop.operate("DELETE", f"campaigns/{campaign}").text
    assert_all_sound(first, second)


def test_postgres_checks_the_limit_again(shop, redis):
    campaign, first, second = sales_of(shop, 1)
    ordered(shop, first, "a")
    redis.hdel(campaign_key(-campaign, "held"), "a")
    assert audit_sale(first).broken[0].startswith("wrong_campaign_allowance")
    wrongly = win(shop, second, "a")
    settle(second)
    assert shop.result(second, "a", wrongly).json()["code"] == "limit_reached"
    with pytest.raises(IntegrityError, match="campaign_holding"), locked_sale(second) as sale:
        batch_sql.add_holdings(sale, {"a": 1})
    sweep()
    assert_sound(first), assert_sound(second)
    CampaignHolding.objects.update(units=0)
    assert audit_sale(first).broken[0].startswith("wrong_campaign_holding")


def test_a_waiting_room_gives_no_turn_to_a_buyer_at_the_limit(shop):
    campaign, first = sales_of(shop, 1, count=1)
    room = shop.create_sale(1, campaign=campaign, entry="queue")
    win(shop, first, "a"), place(shop, room, "a"), place(shop, room, "b")
    url = wait_for(lambda: place(shop, room, "b", "GET").get("purchase_url"))
    assert place(shop, room, "a", "GET")["state"] == "limit_reached"
    assert code(shop.buy(room, "b", "k", url=url)) == 202
    assert_all_sound(first, room)


def test_a_loss_of_commits_pauses_the_whole_campaign(shop):
    campaign, first, second = sales_of(shop, 1)
    head = links.read_head(first)
    won = win(shop, first, "a")
    sweep(seconds=0)
    with transaction.atomic():
        Sale.objects.get(pk=first).links.all().delete()
        Head.objects.filter(chain=-campaign).update(number=head.number, links=[int(head.id)])
    sweep()
    assert (sale_row(first).paused, sale_row(second).paused) == (True, True)
    assert [order["order_id"] for order in Loss.objects.get(sale_id=first).orders] == [won]


def test_erasure_waits_for_the_campaigns_end_and_then_reaches_its_counts(shop, redis):
    campaign, first, second = sales_of(shop, 1)
    shop.pay(ordered(shop, first, "Zhang San"))
    shop.buy(second, "Zhang San", "k")
    erase = partial(shop.operate, "POST", "buyers/erase", {"buyer": "Zhang San"})
    shop.operate("POST", f"sales/{first}/end")
    assert "campaign" in erase().json()["detail"]
    shop.operate("POST", f"sales/{second}/end")
    assert erase().is_success
    hashes = [key for key in keys_of(first) if redis.type(key) == b"hash"]
    assert not [key for key in hashes if b"Zhang" in b"".join(redis.hkeys(key))]
    assert CampaignHolding.objects.get(campaign=campaign).buyer.startswith("seckill:erased:")
    assert_all_sound(first, second)


def test_a_campaigns_sales_are_archived_together(shop):
    campaign, first, second = sales_of(shop, 1)
    shop.pay(ordered(shop, first, "a"))
    for sale in (first, second):
        assert state.is_loaded(first)
        shop.operate("POST", f"sales/{sale}/end")
        sweep(seconds=10), archive_sales(now=later(days=2))
    assert not keys_of(first)
    assert code(shop.buy(second, "b", "k")) == "ended"
    draft = shop.create_sale(1, campaign=campaign, draft=True)
    assert "archived" in shop.operate("PATCH", f"sales/{draft}", {"draft": False}).text
    assert code(shop.operate("DELETE", f"sales/{draft}")) == 204


def test_a_pause_and_a_postponement_reach_every_sale_that_has_not_ended(shop):
    campaign, running, ended = sales_of(shop, None)
    slots = [slot(-900, -600, 1), slot(-60, 60, 2), slot(600, 900)]
    slotted = shop.create_sale(5, campaign=campaign, slots=slots)
    raffle = shop.create_sale(5, campaign=campaign, entry="raffle", draw_at=f"{later(minutes=9)}")
    shop.operate("POST", f"sales/{ended}/end")
    ordered(shop, slotted, "a"), ordered(shop, slotted, "b")
    assert code(shop.operate("POST", f"campaigns/{campaign}/pause")) == 200
    assert [code(shop.buy(sale, "c", "k")) for sale in (running, slotted)] == ["paused"] * 2
    assert code(shop.operate("POST", f"campaigns/{campaign}/resume")) == 200
    win(shop, running, "c")

    before, by = Sale.objects.in_bulk(), timedelta(minutes=5)
    path, key = f"/api/v1/operator/campaigns/{campaign}/postpone", {"Idempotency-Key": "once"}
    for _ in range(2):
        assert code(shop.post(path, json={"seconds": 300}, headers=shop.as_operator() | key)) == 200
    after = Sale.objects.in_bulk()
    assert [after[pk].ends_at - before[pk].ends_at for pk in (running, slotted, raffle)] == [by] * 3
    assert after[ended].ends_at == before[ended].ends_at
    assert after[raffle].draw_at - before[raffle].draw_at == by
    pairs = zip(before[slotted].slots, after[slotted].slots, strict=True)
    assert [new.starts_at - old.starts_at for old, new in pairs] == [timedelta(0), by, by]
    assert [code(shop.buy(sale, "d", "k")) for sale in (running, slotted)] == ["not_started"] * 2
    assert_all_sound(running, slotted, raffle, ended)


def test_enter_all_and_win_one(shop):
    campaign = shop.create_campaign(1)
    colours = [raffle(shop, 2, campaign=campaign) for _ in range(3)]
    for sale in colours:
        for buyer in "abcde":
            enter(shop, sale, buyer)
        make_due(sale)
    draw_raffles(), make_offers()
    assert sorted(Order.objects.values_list("buyer", flat=True)) == list("abcde")
    assert [each["type"] for each in events(shop)] == ["order.created"] * 5
    assert_all_sound(*colours)


def test_an_offer_passes_over_a_buyer_whose_purchase_is_not_yet_an_order(shop):
    _, listed, other, spare = sales_of(shop, 1, count=3, stock=1, waiting_list=True)
    holder = ordered(shop, listed, "holder")
    wait_for(lambda: shop.entry("PUT", listed, "a").is_success, every=0.1)
    enter(shop, listed, "b"), win(shop, other, "a")
    shop.cancel("holder", holder["id"])
    make_offers()
    assert states(shop, listed, "ab") == ["lost", "won"]
    assert refusing_limit(shop, spare, "b") == "campaign"
    settle(other)
    assert shop.entry("PUT", listed, "a").json()["limit"] == "campaign"
    assert_all_sound(listed, other)
