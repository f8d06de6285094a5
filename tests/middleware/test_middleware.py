"""Checks that rate limits and idempotency keys keep callers apart, and survive failures."""

import threading
from functools import partial

import pytest

from inventory.common.rates import Rate
from inventory.models import Goods, Sale
from inventory.redis.url import RedisUrl
from loadtests.shop import wait_for
from orders.models import Notice
from seckill.api import operator
from seckill.api.orders import BuyerOrders
from seckill.devstack.ports import free_port
from seckill.middleware import idempotency
from tests import support
from tests.support import code, ordered, redis_down


def log_in(shop, forwarded_for, path="/api/v1/sessions"):
    headers = {"X-Forwarded-For": forwarded_for}
    if path == "/admin/login/":
        headers["X-CSRFToken"] = shop.get(path).cookies["csrftoken"]
    return shop.post(path, headers=headers)


def limited_after(send):
    """Counts the requests before a 429. It sends twice the limit, in case a window ends."""
    return next(n for n in range(42) if send(n).status_code == 429)


@pytest.mark.parametrize("path", ["/api/v1/sessions", "/admin/login/"])
def test_a_client_that_changes_its_forwarded_address_is_still_limited(shop, path):
    assert limited_after(lambda n: log_in(shop, f"203.0.113.{n}", path)) >= 20


def test_clients_behind_a_trusted_proxy_are_counted_apart(shop_with):
    shop = shop_with(SECKILL_TRUSTED_PROXIES=["127.0.0.0/8"])
    assert limited_after(lambda n: log_in(shop, f"10.9.9.{n}, 203.0.113.1")) >= 20
    assert code(log_in(shop, "203.0.113.2")) == code(log_in(shop, "nonsense")) == "unauthenticated"
    assert limited_after(lambda n: log_in(shop, f"2001:db8::{n + 1}")) >= 20


def test_buyers_at_one_address_are_counted_apart(shop, monkeypatch):
    monkeypatch.setattr(
        BuyerOrders, "rate_limit", BuyerOrders.rate_limit._replace(rate=Rate(2, 86400))
    )
    answers = [shop.cancel(buyer, "1") for buyer in "aaab"]
    assert list(map(code, answers)) == ["not_found", "not_found", "rate_limited", "not_found"]
    assert int(answers[2].headers["retry-after"]) >= 1


@pytest.fixture
def create(shop):
    def send(name="a", key="k", headers=None):
        headers = (headers or shop.as_operator()) | {"Idempotency-Key": key}
        return shop.post("/api/v1/operator/goods", json={"name": name}, headers=headers)

    return send


def test_a_stored_answer_is_replayed_to_its_caller_alone(create, shop):
    first, replay = create(), create(key='"k"')
    assert (replay.status_code, replay.json()) == (201, first.json())
    assert replay.headers["idempotent-replayed"] == "true"
    assert code(create("b")) == "idempotency_key_reused"
    assert code(create(headers=shop.as_buyer("a"))) == "unauthenticated"
    assert code(create(headers={"Authorization": "Token wrong"})) == "unauthenticated"
    assert code(create(key="k" * 256)) == "invalid_request"
    assert Goods.objects.count() == 1


def test_a_buyer_can_make_redis_keep_only_so_many_answers(shop, create, redis, monkeypatch):
    def send(buyer, path, key):
        return code(shop.post(path, headers=shop.as_buyer(buyer) | {"Idempotency-Key": str(key)}))

    def stored():
        return len(list(redis.scan_iter("seckill:once:*")))

    monkeypatch.setattr(idempotency, "NEW_KEYS", Rate(3, 10**9))
    assert ({send("a", "/api/v1/nope", n) for n in range(9)}, stored()) == ({"not_found"}, 0)
    cancel = "/api/v1/orders/1/cancel"
    assert [send("a", cancel, n) for n in range(5)] == ["not_found"] * 3 + ["rate_limited"] * 2
    assert stored() == 3
    assert (send("a", cancel, 0), send("b", cancel, 0)) == ("not_found", "not_found")
    assert {code(create(key=str(n))) for n in range(5)} == {201}


def test_a_key_that_is_still_running_is_a_409(create, monkeypatch):
    entered, go_on, save = threading.Event(), threading.Event(), operator.save_goods
    monkeypatch.setattr(
        operator, "save_goods", lambda **k: (entered.set(), go_on.wait(), save(**k))[2]
    )
    first = support.in_thread(create)
    wait_for(entered.is_set)
    second = create()
    go_on.set()
    assert (code(second), code(first.result())) == ("in_progress", 201)


def test_a_500_does_not_poison_its_key(create, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(operator, "save_goods", support.crash)
        assert code(create()) == "internal_error"
    assert code(create()) == 201


def test_money_and_stock_move_once_while_redis_is_down(shop, settings):
    sale = shop.create_sale(5)
    paid, cancelled = ordered(shop, sale, "a"), ordered(shop, sale, "b")
    headers = shop.as_operator() | {"Idempotency-Key": "k"}
    stock = partial(shop.post, f"/api/v1/operator/sales/{sale}/stock", headers=headers)
    working, settings.REDIS = settings.REDIS, RedisUrl.parse(f"redis://127.0.0.1:{free_port()}")
    for _ in range(2):
        assert shop.pay(paid).json()["state"] == "applied"
        assert shop.cancel("b", cancelled["id"]).json()["status"] == "cancelled"
        assert stock(json={"delta": 2, "reason": "r"}).json()["stock"] == 7
    removal = {"delta": -1, "reason": "needs Redis"}
    assert code(shop.operate("POST", f"sales/{sale}/stock", removal)) == "unavailable"
    settings.REDIS = working
    support.sweep()
    assert support.left(sale) == 6
    support.assert_sound(sale)


def test_a_key_that_cannot_be_checked_is_refused_until_redis_is_back(create, settings):
    first = create()
    with redis_down(settings):
        assert [code(create()), code(create(key="new"))] == ["unavailable"] * 2
    assert Goods.objects.count() == 1
    assert (create().json(), code(create(key="new"))) == (first.json(), 201)


def test_what_is_safe_to_repeat_takes_a_key_while_redis_is_down(shop, settings):
    def send(path, caller=None, **body):
        headers = (caller or shop.as_operator()) | {"Idempotency-Key": path}
        return code(shop.post(f"/api/v1/{path}", json=body, headers=headers))

    sale = shop.create_sale(5)
    own, other, paid = (ordered(shop, sale, buyer)["id"] for buyer in "abc")
    terms = {"goods": shop.sale(sale)["goods"], "price": "1", "currency": "CNY", "stock": 1}
    terms |= {"starts_at": "2099-01-01T00:00Z", "ends_at": "2099-01-02T00:00Z"}
    pay_by = support.later(days=1).isoformat()
    with redis_down(settings):
        for _ in range(2):
            assert send("operator/sales", **terms) == 201
            assert send(f"orders/{own}/cancel", shop.as_buyer("a")) == 200
            assert send(f"operator/orders/{other}/cancel", reason="r") == 200
            assert send(f"operator/orders/{paid}/extend", reason="r", pay_by=pay_by) == 200
            assert send(f"operator/orders/{paid}/pay", reason="r", payment_id="p") == 200
            refund = {"reason": "r", "amount": "1.00", "restock": False}
            assert send(f"operator/orders/{paid}/refund", **refund) == 200
            assert send(f"operator/sales/{sale}/pause") == 200
        assert send(f"operator/sales/{sale}/resume") == "unavailable"
        assert [send(f"operator/sales/{sale}/end") for _ in range(2)] == [200, 200]
    stopped = support.sale_row(sale)
    assert (stopped.paused, bool(stopped.closed_at)) == (True, True)
    assert (Sale.objects.count(), Notice.objects.count()) == (2, 1)


def test_the_console_stops_a_sale_while_redis_is_down_and_does_not_reopen_it(
    shop, admin_client, settings
):
    def act(action):
        path = f"/admin/inventory/sale/{sale}/console/{action}"
        return admin_client.post(path, {"nonce": "n"}, follow=True).text

    sale = shop.create_sale(5)
    act("resume")
    with redis_down(settings):
        assert "Paused." in act("pause")
        assert "Nothing was done" in act("resume")  # The form of the first click is sent again.
        assert "Ended." in act("end")
    stopped = support.sale_row(sale)
    assert (stopped.paused, bool(stopped.closed_at)) == (True, True)


@pytest.mark.parametrize("path", ["/api/v1/sessions", "/admin/login/"])
def test_passwords_cannot_be_guessed_without_limit_while_redis_is_down(shop, settings, path):
    with redis_down(settings):
        assert limited_after(lambda n: log_in(shop, "", path)) >= 20
