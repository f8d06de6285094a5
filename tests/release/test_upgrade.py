"""Each release stores everything that it can, and is then upgraded as its manual says."""

import contextlib
import json
import time
from collections import Counter
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace

import pytest
from redis import Redis

from loadtests.faults.crowd import Crowd
from loadtests.nginx import shipped_nginx
from loadtests.shop import wait_for
from loadtests.webhook_endpoint import WebhookEndpoint
from tests.deployment import Deployment, empty_stores
from tests.support import code, place, stored, win, win_soon

WAITERS = [f"waiter-{n}" for n in range(8)]
HURRY = """UPDATE orders_event SET due_at = now() WHERE id IN (
    SELECT id FROM orders_event WHERE state = 'pending' AND attempts > 0 AND due_at > now()
    FOR UPDATE SKIP LOCKED) RETURNING id"""
CELERY = {name: ["celery", "-A", "config", name] for name in ("worker", "beat")}


@pytest.fixture
def site(released, tmp_path):
    """Both versions on the same stores, behind one nginx. Only the old one's web server runs."""
    with contextlib.ExitStack() as running:
        settings = running.enter_context(empty_stores(tmp_path))
        endpoint = running.enter_context(WebhookEndpoint(settings["SECKILL_WEBHOOK_SECRET"]))
        settings |= {"SECKILL_WEBHOOK_URL": endpoint.url, "SECKILL_PURCHASE_RATE": "100/s"}
        old = running.enter_context(Deployment(tmp_path / "old", settings, released))
        new = running.enter_context(Deployment(tmp_path / "new", settings))
        old.prepare()
        old.start("web")
        front = new.shop(running.enter_context(shipped_nginx(tmp_path, old.url, new.url)))
        yield SimpleNamespace(old=old, new=new, front=front, endpoint=endpoint)


def restock(shop, sale):
    headers = shop.as_operator() | {"Idempotency-Key": "restock"}
    change = {"delta": 5, "reason": "More arrived"}
    return shop.post(f"/api/v1/operator/sales/{sale}/stock", json=change, headers=headers)


def store_orders_of_each_status(old, shop):
    """Starts the old worker and beat. Returns the order of each buyer."""
    plain, brief = shop.create_sale(20), shop.create_sale(2, payment_window_seconds=1)
    scarce = shop.create_sale(1)
    with Redis.from_url(old.settings["REDIS_URL"]) as redis:
        redis.hset(f"seckill:{{sale:{scarce}}}:state", "left", 2)  # A unit that does not exist.
    sales = {"first": scarce, "failed": scarce, "expired": brief}
    sales |= dict.fromkeys(("pending", "paid", "cancelled", "张三"), plain)
    won = {buyer: win(shop, sale, buyer) for buyer, sale in sales.items()}
    old.start(**CELERY)
    orders = {buyer: stored(shop, buyer, order_id) for buyer, order_id in won.items()}
    shop.cancel("cancelled", won["cancelled"])
    wait_for(lambda: shop.order("expired", won["expired"]).json()["status"] == "expired", every=0.2)
    return orders


def store_payments_of_each_state(shop, orders):
    shop.pay(orders["paid"])
    shop.pay(orders["expired"])
    shop.pay(orders["pending"], type="payment.failed", payment_id="declined")
    shop.pay({"id": "12345", "amount": "1.00", "currency": "CNY"})
    twice = shop.pay(orders["paid"], payment_id="twice").json()
    shop.operate("POST", f"payments/{twice['id']}/refunded")


def read_everything(shop, sales):
    """What the operator's API says of these sales, by kind and ID."""
    rows = {("sale", sale): shop.operate("GET", f"sales/{sale}").json() for sale in sales}
    rows |= {("order", order["id"]): order for sale in sales for order in shop.orders(sale)}
    for kind in ("payments", "goods"):
        rows |= {(kind, row["id"]): row for row in shop.operate("GET", kind).json()["results"]}
    return rows


def sell_through(gate, sale, buyer):
    """One order's whole life, by this web server and whichever worker runs."""
    paid = stored(gate, buyer, win(gate, sale, buyer))
    assert gate.pay(paid).is_success
    wait_for(lambda: gate.order(buyer, paid["id"]).json()["status"] == "paid", every=0.1)
    other = f"{buyer}, who cancels"
    cancelled = stored(gate, other, win(gate, sale, other))
    assert gate.cancel(other, cancelled["id"]).json()["status"] == "cancelled"


def store_what_0_2_added(shop):
    """A presale in sizes, whose one buyer has placed one of the two orders that they may."""
    shop.claims["member"] = {"tier": "gold"}
    rule = {"name": "tier", "value": "gold"}
    sale = shop.create_sale({"S": 2, "L": 2}, required_claim=rule, max_holds_per_buyer=2)
    shop.cancel("member", stored(shop, "member", win(shop, sale, "member", "1", sku="S"))["id"])
    return sale


def add_claims_that_nobody_wrote(old, sale):
    """One has a field too many, and one cannot be read."""
    stream = f"seckill:{{sale:{sale}}}:claims"
    with Redis.from_url(old.settings["REDIS_URL"]) as redis:
        redis.xadd(stream, {"order": 77, "buyer": "fifth", "key": "k", "quantity": 1, "more": "x"})
        redis.xadd(stream, {"junk": "kept for review"})


def wait_for_winners(crowd):
    since = time.monotonic()
    wait_for(lambda: len(crowd.since(since, "won")) >= 20)


def test_an_upgrade_under_traffic_keeps_everything(site, release):
    old, new, front, endpoint = site.old, site.new, site.front, site.endpoint
    before = old.shop()
    endpoint.status = 500
    orders = store_orders_of_each_status(old, before)
    store_payments_of_each_state(before, orders)
    quiet = {order["sale"] for order in orders.values()}
    restock(before, orders["paid"]["sale"])
    room = before.create_sale(3, entry="queue", admit_per_second=1, starts_in_s=600)
    for buyer in WAITERS[:5]:
        place(before, room, buyer)
    before.operate("PATCH", f"sales/{room}", {"starts_at": datetime.now(UTC).isoformat()})
    positions = {buyer: place(before, room, buyer)["position"] for buyer in WAITERS}
    hidden, busy = before.create_sale(3, entry="ticket"), before.create_sale(100_000)
    sized = store_what_0_2_added(before) if release == "0.2" else None
    rows = read_everything(before, quiet)
    assert {row["status"] for (kind, _), row in rows.items() if kind == "order"} == {
        "pending_payment",
        "paid",
        "cancelled",
        "expired",
        "failed",
    }
    assert {row["state"] for (kind, _), row in rows.items() if kind == "payments"} == {
        "applied",
        "waiting",
        "refund_due",
        "refunded",
        "failed",
    }
    pending_webhooks = {
        f"msg_{message_id.hex}": json.loads(body)
        for message_id, body in old.sql("SELECT message_id, body FROM orders_event")
    }

    with Crowd(front, busy, seed=1, threads=3) as crowd:
        wait_for_winners(crowd)
        new.seckill("migrate")
        sell_through(before, busy, "old gate, old worker, new schema")
        made_between, unused = before.create_sale(2), before.create_sale(2)
        assert code(before.operate("DELETE", f"sales/{unused}")) == 204
        new.start("web")
        after = new.shop()
        old.stop("worker", "beat")  # So that there are claims to carry over.
        first_in_line = min(positions, key=positions.get)
        url = wait_for(lambda: place(before, room, first_in_line).get("purchase_url"))
        queued = win(before, room, first_in_line, url=url)
        ticket = before.post(f"/api/v1/sales/{hidden}/tickets", headers=before.as_buyer("late"))
        large = {"sku": "L", "reference": "cart 7"}
        in_size = sized and win(before, sized, "member", "2", **large)
        add_claims_that_nobody_wrote(old, made_between)
        wait_for_winners(crowd)
        new.start(**CELERY)
        stored(
            after, "first", wait_for(lambda: after.buy(busy, "first", "k").json().get("order_id"))
        )
        assert code(before.buy(busy, "at the old gate", "k")) == "unavailable"
        old.stop("web")
        late = partial(after.buy, hidden, "late", "k", url=ticket.json()["purchase_url"])
        wait_for(lambda: late().status_code == 202)
        stored(after, "fifth", 77)
        wait_for(lambda: after.sale(made_between).get("remaining") == 1)

        # An old worker and an old beat that come back can harm neither a claim nor a count.
        new.stop(*CELERY)
        fresh = after.create_sale(2)
        kept = {sale: win(after, sale, "kept") for sale in (busy, fresh)}
        old.start(**CELERY)
        wait_for(
            lambda: (old.log("worker") + old.log("beat")).count("WRONGTYPE") > 10, 60, every=0.2
        )
        assert {after.result(sale, "kept", pk).json()["state"] for sale, pk in kept.items()} == {
            "queued"
        }
        new.start(**CELERY)
        assert [stored(after, "kept", pk)["sale"] for pk in kept.values()] == [busy, fresh]
        sell_through(after, busy, "new gate, both workers")
        old.stop(*CELERY)
        wait_for_winners(crowd)

    wins = {seen.detail: seen for seen in crowd.history if seen.outcome == "won"}
    wait_for(lambda: wins.keys() <= {order["id"] for order in after.orders(busy)}, every=0.5)
    sold = {order["id"]: order for order in after.orders(busy)}
    assert "failed" not in {order["status"] for order in sold.values()}
    assert max(Counter((seen.buyer, seen.key) for seen in wins.values()).values()) == 1
    assert {seen.detail for seen in crowd.history if seen.outcome == "refused"} <= {"limit_reached"}
    for seen in list(wins.values())[::10]:
        assert win(after, busy, seen.buyer, seen.key) == seen.detail

    assert restock(after, orders["paid"]["sale"]).headers["idempotent-replayed"] == "true"
    now = read_everything(after, quiet)
    assert {key: {name: now[key][name] for name in row} for key, row in rows.items()} == rows
    for buyer, order in orders.items():
        assert win(after, order["sale"], buyer) == order["id"]
    assert now["order", orders["paid"]["id"]]["paid_at"]
    assert code(after.buy(orders["paid"]["sale"], "paid", "a new key")) == "limit_reached"
    repeated = after.pay(orders["paid"]).json()
    assert repeated.items() >= rows["payments", repeated["id"]].items()
    assert after.pay(orders["pending"]).json()["state"] == "applied"
    assert stored(after, first_in_line, queued)["status"] == "pending_payment"
    del positions[first_in_line]
    assert {buyer: place(after, room, buyer)["position"] for buyer in positions} == positions

    endpoint.status = 204
    endpoint.received.clear()
    wait_for(
        lambda: not new.sql(HURRY) and pending_webhooks.keys() <= dict(endpoint.received).keys(),
        90,
        every=0.2,
    )
    assert pending_webhooks.items() <= dict(endpoint.received).items()
    sizes = [{"sku": "M"}, {"sku": "L", "price": "1.00", "stock": 1}]
    grown = after.operate("PATCH", f"sales/{orders['paid']['sale']}", {"variants": sizes}).json()
    assert [(each["stock"], each["sold"]) for each in grown["variants"]] == [(25, 3), (1, 0)]
    assert stored(after, "large", win(after, grown["id"], "large", sku="L"))["amount"] == "1.00"
    if sized:
        after.claims = before.claims
        assert win(after, sized, "member", "2", **large) == in_size
        assert stored(after, "member", in_size).items() >= large.items()
        after.cancel("member", in_size)
        assert code(after.buy(sized, "member", "3", sku="S")) == "limit_reached"
        assert code(after.buy(sized, "stranger", "k", sku="S")) == "not_eligible"
    ((rejected,),) = new.sql("UPDATE orders_rejectedclaim SET reviewed = true RETURNING content")
    assert "kept for review" in rejected
    with Redis.from_url(new.settings["REDIS_URL"]) as redis:
        assert redis.keys("seckill:{sale:*:keys") + redis.keys("seckill:{sale:*:claims") == []
    new.seckill("audit")


def test_going_back_after_a_bad_upgrade_loses_no_order(site):
    old, new, before = site.old, site.new, site.old.shop()
    sale = before.create_sale(4)
    won = {"queued by the old": win(before, sale, "queued by the old", "k")}
    new.seckill("migrate")
    old.stop("web")
    new.start("web", "worker", "beat")
    after = new.shop()
    won["paid"] = win_soon(after, sale, "paid", "k")
    assert after.pay(stored(after, "paid", won["paid"])).json()["state"] == "applied"
    listed = after.create_sale(1, waiting_list=True)
    new.stop("worker", "beat")
    won["queued by the new"] = win(after, sale, "queued by the new", "k")
    refusal = new.run("seckill", "before_downgrade").stderr
    assert ("Stop web on" in refusal, f"Sale {listed} has a raffle or" in refusal) == (True, True)

    after.operate("POST", f"sales/{listed}/end").raise_for_status()
    new.stop("web")
    assert f"taken out of Redis: {sale}, {listed}." in new.seckill("before_downgrade")
    old.start("web", **CELERY)
    assert {buyer: win_soon(before, sale, buyer, "k") for buyer in won} == won
    assert before.order("paid", won["paid"]).json()["status"] == "paid"
    last = stored(before, "last", win_soon(before, sale, "last"))
    assert code(before.buy(sale, "one too many", "k")) == "sold_out"
    wait_for(lambda: site.endpoint.heard("order.created") == {*won.values(), last["id"]})
    old.seckill("audit")

    old.stop("web", *CELERY)  # The upgrade can be tried again.
    new.start("web", "worker", "beat")
    assert win_soon(after, sale, "last") == last["id"]
    new.seckill("audit")
