import itertools
from functools import partial
from types import SimpleNamespace

import pytest
from django.core.management import call_command
from redis import RedisError

from inventory.journal import backlog
from inventory.live import SaleMissing, load, reserve, state
from inventory.live.keys import sale_key
from orders.models import Order
from orders.reconciliation import rebuild as rebuild_module
from orders.reconciliation import sweep as sweep_module
from orders.reconciliation.rebuild import rebuild
from orders.reconciliation.reconcile import reconcile
from orders.reconciliation.sweep import archive_sales
from orders.tasks import settle_sales
from seckill.gate import missing_sales
from tests import support
from tests.support import (
    assert_sound,
    code,
    left,
    lose,
    ordered,
    settle,
    sweep,
    tamper,
    win,
    win_soon,
)


def test_after_an_emptied_redis_a_buyer_has_one_order_and_the_next_is_served(shop):
    sale = shop.create_sale(2)
    order_id = ordered(shop, sale, "a")["id"]
    lose(sale)
    assert code(shop.buy(sale, "a", "again")) == "unavailable"
    settle_sales(sale)  # What the gate's trigger sets off.
    assert win(shop, sale, "a") == order_id
    win_soon(shop, sale, "b")
    assert code(shop.buy(sale, "a", "again")) in ("limit_reached", "sold_out")
    settle(sale)
    assert sorted(Order.objects.values_list("buyer", flat=True)) == ["a", "b"]
    assert_sound(sale)


@pytest.mark.parametrize("name", ["state:4", "card", "records", "winners"])
def test_any_one_lost_key_is_rebuilt(shop, redis, name):
    sale = shop.create_sale(5)
    stored, queued = ordered(shop, sale, "a")["id"], win(shop, sale, "b")
    redis.delete(sale_key(sale, name))
    assert code(shop.buy(sale, "a", "again")) in ("unavailable", "limit_reached")
    sweep()
    assert win(shop, sale, "a") == stored
    assert win_soon(shop, sale, "b") == queued
    assert left(sale) == 3
    assert_sound(sale)


@pytest.mark.parametrize("page_orders", [1, 2, 100])
def test_a_load_spells_each_record_as_its_purchases_did(shop, redis, monkeypatch, page_orders):
    monkeypatch.setattr(rebuild_module, "PAGE_ORDERS", page_orders)
    sale = shop.create_sale({"S": 20, "L": 20}, per_buyer_limit=9)
    kinds = [{"sku": "S"}, {"sku": "L", "quantity": 2}, {"sku": "S", "reference": "购物车 1"}]
    bought = zip(["a", "b", "c", "a", "a", "李 四", "b", "d"], itertools.cycle(kinds))
    won = [shop.buy(sale, buyer, f"k{n}", **kind).json() for n, (buyer, kind) in enumerate(bought)]
    settle(sale)
    shop.cancel("a", won[3]["order_id"]).raise_for_status()
    sweep()

    def records_without_their_times():
        stored = redis.hgetall(sale_key(sale, "records"))
        return {field: text.rpartition(b" ")[0] for field, text in stored.items()}

    before = records_without_their_times()
    rebuild(sale_id=sale, take_over=True)
    assert (len(before), records_without_their_times()) == (12, before)


@pytest.mark.parametrize("page_orders", [1, 100])
@pytest.mark.parametrize("distance", [-1, 1])
def test_a_failed_order_takes_no_key_from_a_placed_one(shop, monkeypatch, page_orders, distance):
    monkeypatch.setattr(rebuild_module, "PAGE_ORDERS", page_orders)
    sale = shop.create_sale(5)
    order_id = ordered(shop, sale, "a")["id"]
    twin = Order.objects.get()
    twin.pk, twin.status, twin.failure = twin.pk + distance, "failed", "rejected"
    Order.objects.bulk_create([twin])
    rebuild(sale_id=sale, take_over=True)
    assert win_soon(shop, sale, "a") == order_id


def test_a_crowd_that_meets_a_lost_sale_sends_few_messages(shop, monkeypatch):
    sale, sent, clock = shop.create_sale(1), [], SimpleNamespace(monotonic=lambda: 1)
    missing = missing_sales.MissingSales(None, sent.append)
    missing._listing = missing_sales._read_listing()
    monkeypatch.setattr(missing_sales, "time", clock)
    assert {missing.explain(sale).code for _ in range(100)} == {"unavailable"}
    clock.monotonic = lambda: 1 + missing_sales.TRIGGER_EVERY_S
    missing.explain(sale)
    assert sent == [sale, sale]


def test_a_rebuild_waits_out_the_leases_that_redis_forgot(shop, other_shop, monkeypatch):
    monkeypatch.setattr("orders.reconciliation.rebuild.LEASE_MS", 60_000)
    sale = shop.create_sale(1)
    shop.cancel("a", ordered(shop, sale, "a")["id"])
    lose(sale)
    sweep()
    assert (left(sale), code(other_shop.buy(sale, "b", "k"))) == (1, "unavailable")


def test_a_rebuild_that_outlasts_those_leases_opens_at_once(shop, other_shop, monkeypatch):
    monkeypatch.setattr("orders.reconciliation.rebuild.LEASE_MS", 60_000)
    monkeypatch.setattr(load, "time", SimpleNamespace(monotonic=itertools.count(0, 60).__next__))
    sale = shop.create_sale(1)
    shop.cancel("a", ordered(shop, sale, "a")["id"])
    lose(sale)
    sweep()
    assert code(other_shop.buy(sale, "b", "k")) == 202


@pytest.mark.parametrize("failing", [1, 2])
def test_a_page_that_redis_refuses_stops_the_load(shop, monkeypatch, failing):
    monkeypatch.setattr(rebuild_module, "PAGE_ORDERS", 1)
    sale, step, calls = shop.create_sale(5), load.Load._step, itertools.count(1)
    for buyer in "ab":
        ordered(shop, sale, buyer)

    def fail_once(*arguments, **options):
        if next(calls) == failing:
            raise RedisError
        step(*arguments, **options)

    monkeypatch.setattr(load.Load, "_step", fail_once)
    with pytest.raises(RedisError):
        rebuild(sale_id=sale, take_over=True)
    assert not state.is_loaded(sale)


def test_an_upward_mend_from_nothing_waits_too(shop, monkeypatch):
    monkeypatch.setattr(state, "LEASE_MS", reserve.LEASE_MS * 100)
    sale = shop.create_sale(1)
    tamper(sale, left=0)
    sweep()
    assert (left(sale), code(shop.buy(sale, "b", "k"))) == (1, "unavailable")


@pytest.mark.parametrize("drift", [-3, 4])
def test_drift_is_mended_around_queued_claims_and_a_buyer_in_mid_repair(shop, monkeypatch, drift):
    sale, mend = shop.create_sale(10), state.correct_stock
    ordered(shop, sale, "stored")
    win(shop, sale, "queued")
    tamper(sale, left=8 + drift)
    monkeypatch.setattr(
        state, "correct_stock", lambda *how: (win(shop, sale, "meanwhile"), mend(*how))
    )
    assert str(reconcile(sale_id=sale)) == f"mended by {-drift:+d} units"
    assert (left(sale), support.sale_row(sale).mended) == (7, abs(drift))
    assert_sound(sale)


@pytest.mark.parametrize("step", ["claims_of", "stored_purchases"])
def test_claims_that_are_settled_during_a_rebuild_count_once(shop, monkeypatch, step):
    sale = shop.create_sale(5, per_buyer_limit=2)
    order_id = win(shop, sale, "a")
    module = backlog if step == "claims_of" else rebuild_module
    read = getattr(module, step)
    with monkeypatch.context() as patch:
        patch.setattr(module, step, lambda rows: (settle(sale), read(rows))[1])
        rebuild(sale_id=sale, take_over=True)
    assert (win(shop, sale, "a"), left(sale)) == (order_id, 4)
    assert_sound(sale)


def test_an_older_redis_catches_up_on_the_ledger_without_a_rebuild(shop):
    sale = shop.create_sale(5)
    order = ordered(shop, sale, "a")
    restore = support.backup(sale)
    shop.cancel("a", order["id"])
    restore()
    assert (str(reconcile(sale_id=sale)), left(sale)) == ("in order", 5)


@pytest.mark.parametrize("name", ["state:4", "winners", "line"])
def test_a_load_that_redis_loses_halfway_never_opens(shop, redis, monkeypatch, name):
    sale, finish = shop.create_sale(5, entry="queue"), load.Load.finish
    ordered(shop, sale, "a", url=support.place(shop, sale, "a")["purchase_url"])

    def lose_and_finish(*arguments, **options):
        redis.delete(sale_key(sale, name))
        finish(*arguments, **options)

    monkeypatch.setattr(load.Load, "finish", lose_and_finish)
    with pytest.raises(SaleMissing):
        rebuild(sale_id=sale, take_over=True)
    assert code(shop.buy(sale, "a", "again")) == "unavailable"


def test_reconciling_in_a_loop_disturbs_no_buyer(shop):
    sale = shop.create_sale(150)

    def buy(first):
        return [win(shop, sale, f"b{n}") for n in range(first, first + 50)]

    buyers = [support.in_thread(partial(buy, first)) for first in (0, 50, 100)]
    settler = support.in_thread(lambda: [settle(sale) for _ in range(30)])
    while not all(future.done() for future in [*buyers, settler]):
        assert str(reconcile(sale_id=sale)) == "in order"
        assert_sound(sale)
    settle(sale)
    assert Order.objects.count() == sum(len(future.result()) for future in buyers) == 150


def test_the_command_also_mends_a_single_buyers_count(shop, redis, capsys):
    sale = shop.create_sale(5)
    ordered(shop, sale, "a")
    redis.hset(sale_key(sale, "records"), "b", "1 1 0 ")
    call_command("reconcile")
    assert capsys.readouterr().out == f"Sale {sale}: rebuilt\n"
    win_soon(shop, sale, "b")


def test_a_finished_sale_is_archived_after_the_replay_period_and_never_reloaded(shop, other_shop):
    sale = shop.create_sale(5, entry="queue")
    url = shop.put(f"/api/v1/sales/{sale}/queue", headers=shop.as_buyer("a")).json()["purchase_url"]
    order = ordered(shop, sale, "a", url=url)
    sweep(hours=3)
    archive_sales(now=support.later(hours=28))
    assert win(shop, sale, "a") == order["id"]  # Its order still awaits payment.
    shop.pay(order)
    archive_sales(now=support.later(hours=26))
    assert win(shop, sale, "a") == order["id"]
    archive_sales(now=support.later(hours=28))
    sweep(hours=29)
    assert str(reconcile(sale_id=sale)) == "archived"
    assert [key for key in support.keys_of(sale) if b":rates:" not in key] == []
    assert code(shop.buy(sale, "a", "k")) == "ended"
    assert other_shop.sale(sale)["id"] == sale
    assert shop.order("a", order["id"]).json()["status"] == "paid"
    assert_sound(sale)


def test_a_sale_with_a_queued_claim_is_not_finished(shop):
    sale = shop.create_sale(5)
    win(shop, sale, "a")
    sweep(hours=3)
    assert support.sale_row(sale).finished_at is None


def test_a_sweep_visits_a_fixed_number_of_finished_sales(shop, monkeypatch):
    finished = {shop.create_sale(1, starts_in_s=-10_000) for _ in range(10)}
    live, visited, one = shop.create_sale(1), [], sweep_module.Sweep()
    sweep()
    monkeypatch.setattr(one, "_compare", lambda sale, *_: visited.append(sale.pk))
    one(now=support.later(seconds=2))
    assert len(visited) == 1 + sweep_module.FINISHED_PER_PASS
    for _ in range(3):
        one(now=support.later(seconds=2))
    assert set(visited) == finished | {live}
