"""With SECKILL_DURABILITY=postgres, a 202 is a committed order."""

from functools import partial

import pytest

from inventory.live import results
from inventory.live.keys import sale_key
from inventory.live.state import read_counters
from loadtests.shop import wait_for
from orders.models import Order
from tests import support
from tests.support import code, in_thread, settle


@pytest.fixture
def shop(shop_with, monkeypatch):
    monkeypatch.setattr(results, "SETTLE_WAIT_S", 60)
    return shop_with(SECKILL_DURABILITY="postgres")


def waiting(shop, sale, *buyers):
    """Futures of these buyers' answers, once Redis has accepted them all."""
    answers = []
    for buyer in buyers:
        queued = read_counters(sale).claims
        answers.append(in_thread(partial(shop.buy, sale, buyer, "k")))
        wait_for(lambda queued=queued: read_counters(sale).claims > queued)
    return answers


def test_the_202_comes_after_the_commit(shop):
    sale = shop.create_sale(5)
    answers = waiting(shop, sale, *"abc")
    answers.append(in_thread(partial(shop.buy, sale, "a", "k")))
    assert shop.get("/healthz").is_success
    assert not any(answer.done() for answer in answers)
    settle(sale)
    told = [answer.result().json() for answer in answers]
    assert {each["state"] for each in told} == {"ordered"}
    assert {int(each["order_id"]) for each in told} == set(
        Order.objects.values_list("pk", flat=True)
    )


def test_a_commit_that_takes_too_long_is_a_503_for_the_replay_too(shop, monkeypatch):
    monkeypatch.setattr(results, "SETTLE_WAIT_S", 0.05)
    sale = shop.create_sale(1)
    assert [code(shop.buy(sale, "a", "k")) for _ in "12"] == ["unavailable"] * 2
    settle(sale)
    assert shop.buy(sale, "a", "k").json()["order_id"] == str(Order.objects.get().pk)


def test_a_claim_that_redis_loses_was_never_promised(shop):
    sale = shop.create_sale(1)
    (answer,) = waiting(shop, sale, "a")
    support.lose(sale)
    assert code(answer.result()) == "unavailable"


def test_a_claim_that_fails_gets_its_refusal(shop):
    sale = shop.create_sale(1)
    support.tamper(sale, left=2)
    answers = waiting(shop, sale, "a", "b")
    settle(sale)
    assert [code(answer.result()) for answer in answers] == [202, "sold_out"]
    result = shop.get(answers[1].result().headers["location"], headers=shop.as_buyer("b"))
    assert result.json()["state"] == "failed"


def test_a_key_that_an_older_redis_forgot_is_told_only_of_its_first_order(shop):
    sale = shop.create_sale(5, per_buyer_limit=5)
    restore, answers = support.backup(sale), []
    for _ in range(2):
        restore()
        answers += waiting(shop, sale, "a")
        settle(sale)
        answers[-1].result()
    assert code(answers[1].result()) == "unavailable"
    support.sweep()
    assert shop.buy(sale, "a", "k").json() == answers[0].result().json()


def test_a_claim_whose_stream_was_lost_does_not_pass_for_an_order(shop, other_shop, redis):
    sale = shop.create_sale(5)
    lost = support.win(other_shop, sale, "a")
    redis.delete(sale_key(sale, "batches"))
    support.win(other_shop, sale, "b")
    settle(sale)
    assert (
        code(shop.result(sale, "a", lost)) == code(shop.buy(sale, "a", "key-of-a")) == "unavailable"
    )
