"""An operator's request that moves money or stock acts once, even after Redis was emptied."""

import pytest
from django.contrib.admin.models import LogEntry

from inventory.models import Sale
from orders.models import Order, Payment
from seckill.features.refunds.tests.desk import Form, act, standing
from tests.support import at_once, code, later, ordered, sale_row


@pytest.fixture
def send(shop, redis):
    def after_redis_forgot(path, body=None, method="POST", key="k"):
        for name in redis.keys("seckill:once:*"):
            redis.delete(name)
        headers = shop.as_operator() | {"Idempotency-Key": key}
        return code(shop.request(method, f"/api/v1/operator/{path}", json=body, headers=headers))

    return after_redis_forgot


def test_each_route_acts_once_for_its_key_and_refuses_it_for_anything_else(shop, three, send):
    sale, draft = shop.create_sale(5), shop.create_sale(1, draft=True)
    first, second = (f"orders/{ordered(shop, sale, buyer)['id']}" for buyer in "bc")
    owed, reason = shop.pay(three, payment_id="twice").json()["id"], {"reason": "-"}
    terms = {"goods": shop.sale(sale)["goods"], "price": "1", "currency": "CNY", "stock": 1}
    terms |= {"starts_at": "2099-01-01T00:00Z", "ends_at": "2099-01-02T00:00Z"}
    requests = [
        (f"payments/{owed}/refunded", None, "POST"),
        (f"orders/{three['id']}/refund", reason | {"quantity": 1, "restock": True}, "POST"),
        (f"{first}/extend", reason | {"pay_by": later(days=1).isoformat()}, "POST"),
        (f"{first}/pay", reason | {"payment_id": "bank"}, "POST"),
        (f"{second}/cancel", reason, "POST"),
        (f"sales/{sale}/stock", reason | {"delta": 2}, "POST"),
        (f"sales/{draft}", {"stock": 7}, "PATCH"),
        ("sales", terms, "POST"),
    ]

    def everything():
        return [list(each.objects.order_by("pk").values()) for each in (Order, Payment, LogEntry)]

    answers = [send(*request, key=request[0]) for request in requests]
    assert answers == [200] * 7 + [201]
    shop.operate("PATCH", f"sales/{draft}", {"stock": 9})
    before = everything()
    assert [send(*request, key=request[0]) for request in requests] == answers
    for (path, body, method), (other_path, *_) in zip(
        requests, [*requests[1:], requests[0]], strict=True
    ):
        assert send(path, body, method, key=other_path) == "idempotency_key_reused", path
        if body:
            other = body | ({"reason": "other"} if "reason" in body else {"stock": 8})
            assert send(path, other, method, key=path) == "idempotency_key_reused", path
    assert everything() == before
    assert [each.stock for each in Sale.objects.order_by("pk")] == [3, 7, 9, 1]
    shop.operate("DELETE", f"sales/{Sale.objects.latest('pk').pk}")
    assert send("sales", terms, key="sales") == "invalid_transition"


def test_a_refused_request_leaves_its_key_free(shop, three, send):
    path = f"orders/{three['id']}/refund"
    assert send(path, {"reason": "-", "quantity": 9}) == "invalid_request"
    assert send(path, {"reason": "-", "quantity": 1}) == 200


def test_twins_refund_once_if_redis_lets_both_through(shop, other_shop, three, monkeypatch):
    monkeypatch.setattr("seckill.middleware.idempotency.run_once", lambda work, **_: work())
    twins = [
        lambda by=by: code(act(by, three, "refund", "k", amount=1)) for by in (shop, other_shop)
    ]
    assert (at_once(*twins), standing(three)) == ([200, 200], ("paid", 0, 0, "1.00"))


@pytest.mark.parametrize("is_in_admin", [False, True])
def test_a_late_repeat_does_not_settle_a_refund_that_failed_since(
    shop, three, send, admin_client, is_in_admin
):
    owed = shop.pay(three, payment_id="twice").json()["id"]
    form = {"action": "refunded", "_selected_action": owed, "csrfmiddlewaretoken": "one page"}
    for _ in range(2):
        if is_in_admin:
            admin_client.post("/admin/orders/payment/", form)
        else:
            assert send(f"payments/{owed}/refunded") == 200
        state = Payment.objects.get(pk=owed).state
        shop.pay(three, payment_id="twice", type="payment.refund_failed")
    assert (state, LogEntry.objects.count()) == ("refund_due", 1)


def test_the_admins_forms_act_once(shop, three, admin_client, redis):
    form = Form(admin_client, three, "refund")
    form.send(quantity="1", amount=" ２０ "), form.send()
    assert "already been done" in form.send_again()
    assert "sent before with other values" in form.send_again(amount="21")
    assert standing(three) == ("paid", 1, 0, "20.00")
    form = Form(admin_client, ordered(shop, shop.create_sale(1), "b"), "pay")
    form.send(payment_id="bank 1")
    assert "sent before with other values" in form.send_again(payment_id="bank 2")
    entries, change = LogEntry.objects.count(), {"delta": 2, "reason": "-", "nonce": "n"}
    for _ in range(2):
        admin_client.post(f"/admin/inventory/sale/{three['sale']}/console/stock", change)
        redis.delete(*redis.keys("seckill:once:*"))
    assert (sale_row(three["sale"]).stock, LogEntry.objects.count()) == (5, entries + 1)
