import socket
import time
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils.http import http_date

from loadtests.shop import wait_for
from loadtests.webhook_endpoint import WebhookEndpoint
from orders import lifecycle, outbox
from orders.models import Event, EventBatch, Order, WebhookSender
from seckill.features.webhooks import attempt, delivery
from seckill.features.webhooks.jobs import trigger_webhooks
from tests import support
from tests.support import later, ordered, win


@pytest.fixture
def endpoint(settings):
    with WebhookEndpoint(settings.SECKILL_WEBHOOK_SECRET) as server:
        settings.SECKILL_WEBHOOK_URL = server.url
        yield server


def deliver(**delta):
    """As if this much time had passed."""
    passed = timedelta(**delta)
    Event.objects.update(due_at=F("due_at") - passed)
    WebhookSender.objects.update(paused_until=F("paused_until") - passed)
    return delivery.deliver(seconds=60)


def test_the_shop_hears_of_every_transition(shop, endpoint):
    sale = shop.create_sale(3)
    paid, cancelled, expired = (ordered(shop, sale, buyer) for buyer in ("甲", "b", "c"))
    shop.pay(paid)
    shop.cancel("b", cancelled["id"])
    support.expire_all()
    shop.pay(expired)
    assert (deliver(), deliver(days=1)) == (7, 0)
    events = {(event["type"], event["data"]["buyer"]): event for _, event in endpoint.received}
    assert events.keys() == {
        *(("order.created", buyer) for buyer in ("甲", "b", "c")),
        *[("order.paid", "甲"), ("order.cancelled", "b"), ("order.expired", "c")],
        ("order.refund_due", "c"),
    }
    assert events["order.paid", "甲"]["data"].pop("payment") == shop.pay(paid).json()
    assert events["order.paid", "甲"]["data"] == shop.order("甲", paid["id"]).json()
    assert events["order.refund_due", "c"]["data"]["payment"]["reason"] == "late"
    outbox.forget_old_events(now=later(days=8))
    assert not Event.objects.exists()


def test_an_event_is_written_with_its_transition_or_not_at_all(shop, endpoint, monkeypatch):
    ordered(shop, shop.create_sale(1), "a")
    announce = lifecycle.outbox.announce
    monkeypatch.setattr(lifecycle.outbox, "announce", lambda *a: (announce(*a), support.crash()))
    assert support.expire_all() == 0  # Expiry reports the crash, and passes over the sale.
    outbox.unpack()
    assert (Event.objects.get().type, Order.objects.get().status) == (
        "order.created",
        "pending_payment",
    )


def test_a_failing_shop_is_retried_with_backoff_and_one_id_then_resent_by_hand(
    shop, endpoint, admin_client
):
    endpoint.status = 500
    ordered(shop, shop.create_sale(1), "a")
    before = later()
    assert deliver() == 1
    for delay_s in delivery.BACKOFF_S:
        due_in_s = (Event.objects.get().due_at - before).total_seconds()
        assert delay_s <= due_in_s <= 1.2 * delay_s + (later() - before).total_seconds()
        before = later()
        assert deliver(seconds=delay_s * 1.2) == 1
    assert deliver(days=9) == 0
    assert "HTTP 500" in admin_client.get("/admin/orders/event/?state__exact=failed").text
    endpoint.status = 200
    selection = {"action": "send_again", "_selected_action": [Event.objects.get().pk]}
    admin_client.post("/admin/orders/event/", selection)
    assert (deliver(), Event.objects.get().state) == (1, "delivered")
    assert len({message_id for message_id, _ in endpoint.received}) == 1


def test_an_answer_that_never_ends_delays_one_attempt_and_no_other(shop, endpoint, monkeypatch):
    monkeypatch.setattr(attempt, "DEADLINE_S", 600)
    endpoint.dribbles = lambda event: event["data"]["buyer"] == "slow"
    sale = shop.create_sale(2)
    ordered(shop, sale, "slow")
    sender = support.in_thread(deliver)
    wait_for(lambda: endpoint.received)
    assert deliver() == 0  # It keeps one process busy, and no more.
    ordered(shop, sale, "quick")
    wait_for(Event.objects.filter(state="delivered").exists)
    assert support.metric(shop, "seckill_webhook_lag_seconds") > 0
    assert not sender.done()
    endpoint.closing.set()
    assert sender.result() == 2


def test_an_attempt_ends_at_its_deadline_although_bytes_keep_coming(shop, endpoint, monkeypatch):
    monkeypatch.setattr(attempt, "DEADLINE_S", 1)
    endpoint.dribbles = lambda event: True
    ordered(shop, shop.create_sale(1), "a")
    assert (deliver(), Event.objects.get().last_error) == (1, "Timeout: no answer in 1 s")


def test_connections_are_kept_alive(shop, endpoint, monkeypatch):
    monkeypatch.setattr(attempt, "DEADLINE_S", 600)
    sale = shop.create_sale(200)
    for number in range(200):
        win(shop, sale, f"b{number}")
    support.settle(sale)
    assert deliver() == len(endpoint.heard("order.created")) == 200
    assert len(endpoint.connections) <= delivery.PARALLEL


@pytest.mark.parametrize("spell", [str, lambda seconds: http_date(time.time() + seconds)])
@pytest.mark.parametrize("status", [429, 503])
def test_an_overloaded_shop_gets_nothing_until_retry_after(shop, endpoint, status, spell):
    endpoint.status, endpoint.answer_headers = status, {"Retry-After": spell(3000)}
    sale = shop.create_sale(2)
    ordered(shop, sale, "a")
    assert deliver() == 1
    ordered(shop, sale, "b")
    endpoint.status = 204
    assert (deliver(seconds=2000), delivery.has_work(), deliver(seconds=1001)) == (0, False, 2)


def test_a_shop_that_is_gone_gets_nothing_until_an_operator_resends(shop, endpoint, admin_client):
    endpoint.status, sale = 410, shop.create_sale(2)
    ordered(shop, sale, "a")
    assert deliver() == 1
    ordered(shop, sale, "b")
    endpoint.status = 204
    assert deliver(days=1) == 0
    assert "answered 410 Gone" in admin_client.get("/admin/orders/event/").text
    selection = {"action": "send_again", "_selected_action": [Event.objects.earliest("pk").pk]}
    admin_client.post("/admin/orders/event/", selection)
    assert deliver() == 2


def warnings_about(text, client, sale):
    """Whether the admin's first page, the sale's console and the list of webhooks have the text."""
    paths = ("/admin/", f"/admin/inventory/sale/{sale}/console/live", "/admin/orders/event/")
    return [text in client.get(path).text for path in paths]


@pytest.mark.parametrize(
    ("status", "warning"),
    [(None, "failing since"), (500, "failing since"), (503, "failing since"), (410, "410 Gone")],
)
def test_an_endpoint_that_takes_nothing_shows_in_the_metrics_and_the_admin_until_it_is_mended(
    shop, endpoint, admin_client, settings, status, warning
):
    endpoint.status, sale = status, shop.create_sale(1)
    ordered(shop, sale, "a")
    EventBatch.objects.update(created_at=later(minutes=-3))
    outbox.unpack()
    assert support.metric(shop, "seckill_webhook_failing_seconds") == 0  # It has not been tried.
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        if status is None:
            settings.SECKILL_WEBHOOK_URL = f"http://127.0.0.1:{closed_port.getsockname()[1]}/"
        deliver()
    assert support.metric(shop, "seckill_webhook_failing_seconds") >= 180
    assert warnings_about(warning, admin_client, sale) == [True] * 3
    endpoint.status, settings.SECKILL_WEBHOOK_URL = 204, endpoint.url
    selection = {"action": "send_again", "_selected_action": [Event.objects.get().pk]}
    admin_client.post("/admin/orders/event/", selection)
    assert (deliver(), support.metric(shop, "seckill_webhook_failing_seconds")) == (1, 0)
    assert warnings_about(warning, admin_client, sale) == [False] * 3


def test_a_brief_failure_raises_no_warning_and_a_lost_webhook_does(shop, endpoint, admin_client):
    endpoint.status, sale = 500, shop.create_sale(1)
    ordered(shop, sale, "a")
    EventBatch.objects.update(created_at=later(hours=1))  # It stays young, however slow the test.
    outbox.unpack()
    assert deliver(hours=1) == 1
    assert warnings_about("failing since", admin_client, sale) == [False] * 3
    for _ in delivery.BACKOFF_S:
        deliver(days=1)
    assert warnings_about("failed every try", admin_client, sale) == [True] * 3


def test_staff_who_may_not_see_events_unpack_none(shop, endpoint, client, django_user_model):
    ordered(shop, shop.create_sale(1), "a")
    client.force_login(django_user_model.objects.create_user("clerk", is_staff=True))
    assert client.get("/admin/orders/event/").status_code == 403
    assert EventBatch.objects.exists()


def test_what_happened_while_there_was_no_endpoint_is_never_sent(shop, endpoint, settings):
    settings.SECKILL_WEBHOOK_URL = None
    order = ordered(shop, shop.create_sale(1), "a")
    settings.SECKILL_WEBHOOK_URL = endpoint.url
    shop.pay(order)
    assert (deliver(), endpoint.heard("order.paid")) == (1, {order["id"]})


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
