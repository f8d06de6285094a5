import pytest

from loadtests.shop import wait_for
from loadtests.webhook_endpoint import WebhookEndpoint
from orders import lifecycle
from orders.jobs import trigger_webhooks
from orders.models import Event, Order
from orders.webhooks import delivery
from tests import support
from tests.support import later, ordered, win


@pytest.fixture
def endpoint(settings):
    with WebhookEndpoint(settings.SECKILL_WEBHOOK_SECRET) as server:
        settings.SECKILL_WEBHOOK_URL = server.url
        yield server


def deliver(**delta):
    return delivery.deliver_batch(now=later(**(delta or {"seconds": 0})))


def test_the_shop_hears_of_every_transition(shop, endpoint):
    sale = shop.create_sale(3)
    paid, cancelled, expired = (ordered(shop, sale, buyer) for buyer in ("甲", "b", "c"))
    shop.pay(paid)
    shop.cancel("b", cancelled["id"])
    support.expire_all()
    shop.pay(expired)
    assert (deliver(), deliver(days=9)) == (7, 0)
    events = {(event["type"], event["data"]["buyer"]): event for _, event in endpoint.received}
    assert events.keys() == {
        *(("order.created", buyer) for buyer in ("甲", "b", "c")),
        *[("order.paid", "甲"), ("order.cancelled", "b"), ("order.expired", "c")],
        ("order.refund_due", "c"),
    }
    assert events["order.paid", "甲"]["data"] == shop.order("甲", paid["id"]).json()
    assert events["order.refund_due", "c"]["data"]["payment"]["reason"] == "late"
    delivery.forget_delivered(now=later(days=8))
    assert not Event.objects.exists()


def test_an_event_is_written_with_its_transition_or_not_at_all(shop, endpoint, monkeypatch):
    ordered(shop, shop.create_sale(1), "a")
    announce = lifecycle.outbox.announce
    monkeypatch.setattr(lifecycle.outbox, "announce", lambda *a: (announce(*a), support.crash()))
    with pytest.raises(support.Crash):
        support.expire_all()
    assert (Event.objects.get().type, Order.objects.get().status) == (
        "order.created",
        "pending_payment",
    )


def test_a_failing_shop_is_retried_with_backoff_and_one_id_then_resent_by_hand(
    shop, endpoint, admin_client
):
    endpoint.status = 500
    ordered(shop, shop.create_sale(1), "a")
    assert deliver() == 1
    for delay_s in delivery.BACKOFF_S:
        assert (deliver(seconds=delay_s * 0.5), deliver(seconds=delay_s * 1.3)) == (0, 1)
    assert deliver(days=9) == 0
    assert "HTTP 500" in admin_client.get("/admin/orders/event/?state__exact=failed").text
    endpoint.status = 200
    selection = {"action": "send_again", "_selected_action": [Event.objects.get().pk]}
    admin_client.post("/admin/orders/event/", selection)
    assert (deliver(), Event.objects.get().state) == (1, "delivered")
    assert len({message_id for message_id, _ in endpoint.received}) == 1


def test_a_silent_shop_holds_one_sender_until_the_timeout(shop, endpoint, monkeypatch):
    monkeypatch.setattr(delivery, "TIMEOUT_S", 1)
    endpoint.answering.clear()
    sale = shop.create_sale(2)
    ordered(shop, sale, "a")
    stuck = support.in_thread(deliver)
    wait_for(lambda: endpoint.received)
    assert deliver() == 0
    assert ordered(shop, sale, "b")["status"] == "pending_payment"
    stuck.result()
    assert "Timeout" in Event.objects.earliest("pk").last_error


def test_without_an_endpoint_nothing_is_written(shop):
    shop.pay(ordered(shop, shop.create_sale(1), "a"))
    assert not Event.objects.exists()


def test_deliveries_have_a_queue_of_their_own(shop, endpoint, redis):
    sale = shop.create_sale(1)
    win(shop, sale, "a")
    wait_for(lambda: redis.llen("settlement"), 5)
    support.settle(sale)
    for _ in range(3):
        trigger_webhooks()
    assert redis.llen("webhooks") == 1  # However long no worker comes.
    assert b"deliver_webhooks" in redis.lpop("webhooks")
    assert b"deliver_webhooks" not in b"".join(redis.lrange("settlement", 0, -1))
