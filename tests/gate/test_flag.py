import random
import threading
from functools import partial
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY

from inventory.live import reserve
from inventory.live.filters import BloomFilter
from inventory.live.keys import sale_key
from loadtests.shop import wait_for
from orders.reconciliation.rebuild import rebuild
from tests.support import (
    CLOSINGS,
    assert_sound,
    code,
    in_thread,
    is_flagged,
    later,
    left,
    ordered,
    sweep,
    tamper,
    terms_of,
    win,
    win_soon,
)


def raise_flag(shop, sale):
    wait_for(lambda: code(shop.buy(sale, "loser", "l")) == "sold_out" and is_flagged(shop, sale), 5)


@pytest.mark.parametrize("guarded", [True, False], ids=["guarded", "control"])
def test_the_last_winner_is_replayed_by_a_gate_whose_flag_is_up(
    shop, shop_with, monkeypatch, guarded
):
    """The control has an empty filter. Its refusal shows that the flag stood in the way."""
    monkeypatch.setattr(reserve, "LEASE_MS", 60_000)
    flagged, sale = shop_with(), shop.create_sale(1)
    order_id = win(shop, sale, "a", "k")
    if not guarded:
        monkeypatch.setattr(BloomFilter, "add_all", lambda *_: None)
    raise_flag(flagged, sale)
    retry = flagged.buy(sale, "a", "k").json()
    assert retry.get("order_id", retry.get("code")) == (order_id if guarded else "sold_out")
    assert code(flagged.buy(sale, "b", "k")) == "sold_out"
    wait_for(lambda: REGISTRY.get_sample_value("seckill_flag_hits_total"), 2)


def test_a_flag_answers_without_redis(shop_with, redis, monkeypatch):
    monkeypatch.setattr(reserve, "LEASE_MS", 60_000)
    shop = shop_with()
    sale = shop.create_sale(1)
    win(shop, sale, "a")
    redis.delete(sale_key(sale))
    assert {code(shop.buy(sale, "b", f"key-{n}")) for n in range(50)} == {"sold_out"}


def test_a_filter_with_every_bit_set_changes_no_answer(shop, other_shop, monkeypatch):
    sale = shop.create_sale(2)
    first = win(shop, sale, "a")
    monkeypatch.setattr(BloomFilter, "__contains__", lambda *_: True)
    win(shop, sale, "b")
    before = REGISTRY.get_sample_value("seckill_bloom_false_positives_total")
    assert {code(other_shop.buy(sale, "c", f"k{n}")) for n in range(20)} == {"sold_out"}
    assert win(other_shop, sale, "a") == first
    assert REGISTRY.get_sample_value("seckill_bloom_false_positives_total") > before


def test_deleted_digests_that_a_winner_recreates_give_no_flag(shop, other_shop, redis):
    sale = shop.create_sale(2)
    first = win(shop, sale, "a")
    redis.delete(sale_key(sale, "winners"))
    win(shop, sale, "b")
    assert code(other_shop.buy(sale, "c", "k")) == "sold_out"
    assert not is_flagged(other_shop, sale)
    assert win(other_shop, sale, "a") == first
    sweep()
    raise_flag(other_shop, sale)
    assert win(other_shop, sale, "a") == first


def test_no_flag_rises_until_all_winners_are_read(shop, shop_with, redis, monkeypatch):
    monkeypatch.setattr(reserve, "LEASE_MS", 60_000)
    flagged, sale = shop_with(), shop.create_sale(1)
    add_winners(redis, sale, 10_000)  # A call brings 4,096 of them.
    order_id = win(shop, sale, "a", "k")
    seen = [(flagged.buy(sale, "b", f"{n}") and is_flagged(flagged, sale)) for n in range(3)]
    assert (seen, win(flagged, sale, "a", "k")) == ([False, False, True], order_id)


def add_winners(redis, sale, count):
    size = redis.append(sale_key(sale, "winners"), random.Random(1).randbytes(8 * count))
    tamper(sale, winners_bytes=size)


def test_a_filter_that_has_grown_too_full_is_replaced(shop, other_shop, redis):
    sale = shop.create_sale(1)
    order_id = win(shop, sale, "a", "k")
    raise_flag(other_shop, sale)
    add_winners(redis, sale, 3000)
    probe = partial(other_shop.post, f"/api/v1/sales/{sale}/purchases")
    wait_for(lambda: not is_flagged(other_shop, sale), every=0.6)

    def nearly_all_are_refused_from_memory():
        other_shop.buy(sale, "loser", "l")
        refusals = [code(probe(headers={"Idempotency-Key": f"{n}"})) for n in range(10)]
        return refusals.count("sold_out") >= 9

    wait_for(nearly_all_are_refused_from_memory)
    assert win(other_shop, sale, "a", "k") == order_id


def test_a_returned_unit_sells_although_two_gates_keep_renewing(shop, other_shop):
    sale = shop.create_sale(1)
    order = ordered(shop, sale, "a")
    gates, stop = (shop, other_shop), threading.Event()

    def keep_asking():
        while not stop.wait(0.01):
            for gate in gates:
                is_flagged(gate, sale)

    for gate in gates:
        raise_flag(gate, sale)
    asking = in_thread(keep_asking)
    try:
        shop.cancel("a", order["id"])
        assert left(sale) == 1
        order_id = win_soon(other_shop, sale, "b")
        assert win(shop, sale, "b") == order_id  # No gate is left with a filter that lacks b.
    finally:
        stop.set()
        asking.result()
    assert_sound(sale)


def test_no_new_winner_appears_while_any_lease_lasts(shop_with, other_shop, monkeypatch):
    monkeypatch.setattr(reserve, "LEASE_MS", 60_000)
    shop = shop_with()
    sale = shop.create_sale(1)
    shop.cancel("a", ordered(shop, sale, "a")["id"])
    assert left(sale) == 1
    assert code(other_shop.buy(sale, "b", "k")) == other_shop.sale(sale)["state"] == "sold_out"


@pytest.mark.parametrize("rate", [0.01, 0.001])
def test_the_filter_keeps_its_false_positive_rate(rate, settings):
    settings.SECKILL_BLOOM_ERROR_RATE = rate
    dice, winners = random.Random(1), BloomFilter(2000)
    digests = [dice.randbytes(8) for _ in range(2000)]
    winners.add_all(b"".join(digests))
    assert all(digest in winners for digest in digests)
    measured = sum(dice.randbytes(8) in winners for _ in range(100_000)) / 100_000
    assert measured == pytest.approx(rate, rel=0.3)


@pytest.fixture
def crowded(shop_with, monkeypatch):
    monkeypatch.setattr(reserve, "CROWD_PER_S", 0)
    return shop_with()


def refusal_from_memory(shop, sale):
    """Only a flag refuses a request that has no token."""
    shop.buy(sale, "loser", "l")
    found = code(shop.post(f"/api/v1/sales/{sale}/purchases", headers={"Idempotency-Key": "probe"}))
    return found != "unauthenticated" and found


@pytest.mark.parametrize("reason", CLOSINGS)
def test_a_closed_sale_refuses_from_memory_and_still_replays(shop, crowded, reason):
    sale, (method, path, body) = shop.create_sale(5), CLOSINGS[reason]
    order_id = win(shop, sale, "a", "k")
    shop.operate(method, f"sales/{sale}{path}", body).raise_for_status()
    assert wait_for(lambda: refusal_from_memory(crowded, sale)) == reason
    assert win(crowded, sale, "a", "k") == order_id
    assert shop.sale(sale)["remaining"] == 4


def test_a_few_early_buyers_raise_no_flag(shop):
    assert not refusal_from_memory(shop, shop.create_sale(5, starts_in_s=600))


def test_no_lease_outlasts_the_start(shop_with, redis, monkeypatch):
    monkeypatch.setattr(reserve, "LEASE_MS", 3_600_000)
    monkeypatch.setattr(reserve, "CROWD_PER_S", 0)
    shop = shop_with()
    sale = shop.create_sale(5, starts_in_s=600)
    assert refusal_from_memory(shop, sale) == "not_started"
    assert int(redis.hget(sale_key(sale), "closed_ms")) == terms_of(sale)["starts_ms"]


def test_nobody_wins_under_a_closed_flag_and_the_operator_waits_for_it(shop, crowded, monkeypatch):
    sale, waits = shop.create_sale(5), []
    shop.operate("POST", f"sales/{sale}/pause")
    wait_for(lambda: refusal_from_memory(crowded, sale))
    tamper(sale, closed_ms=int(later(minutes=1).timestamp() * 1000))
    monkeypatch.setattr(
        "inventory.saving.time", SimpleNamespace(sleep=waits.append, monotonic=lambda: 0)
    )
    shop.operate("POST", f"sales/{sale}/resume")
    assert (code(shop.buy(sale, "a", "k")), 30 < waits[0] <= 60) == ("paused", True)


def test_whoever_is_told_resumed_can_buy_on_any_gate(shop, crowded):
    sale = shop.create_sale(5)
    shop.operate("POST", f"sales/{sale}/pause")
    wait_for(lambda: refusal_from_memory(crowded, sale))
    shop.operate("POST", f"sales/{sale}/resume")
    assert code(crowded.buy(sale, "a", "k")) == 202


def test_a_rebuild_replaces_the_filter(shop, other_shop):
    sale = shop.create_sale(2)
    cancelled = ordered(shop, sale, "first")["id"]
    win(shop, sale, "last")
    raise_flag(other_shop, sale)
    shop.cancel("first", cancelled)
    rebuild(sale_id=sale, take_over=True)
    order_id = win_soon(shop, sale, "instead")
    raise_flag(other_shop, sale)
    assert win(other_shop, sale, "instead") == order_id
