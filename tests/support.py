import asyncio
import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest import mock

import httpx
import uvloop
from django.db import connection, transaction
from django.utils import timezone
from granian.server.embed import Server
from prometheus_client.parser import text_string_to_metric_families

from config.wsgi import application
from inventory.journal import backlog
from inventory.journal.chains import chain_of
from inventory.journal.pusher import UNKNOWN, Pusher
from inventory.live.keys import campaign_key, sale_client, sale_key
from inventory.live.state import read_counters
from inventory.locks import locked_sale
from inventory.models import Sale, Variant
from inventory.redis.url import RedisUrl
from inventory.saving import save_settings
from loadtests.shop import wait_for
from orders import settlement
from orders.audit import audit_sale
from orders.lifecycle import expire_orders
from orders.models import Order
from orders.reconciliation.sweep import Sweep
from seckill.devstack.nginx import listens
from seckill.devstack.ports import free_port
from seckill.gate.app import Gate
from seckill.http.asgi import AsgiApplication
from seckill.http.listener import listen
from seckill.operating.schedules import moved


@contextlib.contextmanager
def running_gate(way_in="own"):
    """By Seckill's own connections, or by an ASGI server."""
    port, gate, loop = free_port(), Gate(application), uvloop.new_event_loop()
    if way_in == "own":
        stopped = asyncio.Event()
        serving, stop = listen(gate, "127.0.0.1", port, stopped), stopped.set
    else:
        keep_logging = {"incremental": True, "handlers": {}, "loggers": {}}
        server = Server(
            AsgiApplication(gate), port=port, interface="asgi", log_dictconfig=keep_logging
        )
        serving, stop = server.serve(), server.stop
    thread = threading.Thread(target=loop.run_until_complete, args=[serving])
    thread.start()
    url = f"http://127.0.0.1:{port}"
    try:
        wait_for(lambda: listens(port) and httpx.get(f"{url}/readyz", verify=False).is_success)
        yield url
    finally:
        loop.call_soon_threadsafe(stop)
        thread.join()
        loop.close()


def code(response):
    """A problem's code, or else the status."""
    if response.status_code < 400:
        return response.status_code
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.json()["code"]


def win(shop, sale_id, buyer, key=None, **body):
    response = shop.buy(sale_id, buyer, key or f"key-of-{buyer}".encode(), **body)
    assert response.status_code == 202, response.text
    return response.json()["order_id"]


def win_soon(shop, sale_id, buyer, key=None):
    """Wins once the sold-out lease, or the wait after a rebuild, has run out."""
    wait_for(lambda: shop.buy(sale_id, buyer, key or f"key-of-{buyer}").status_code == 202, 30)
    return win(shop, sale_id, buyer, key)


def settle(sale_id):
    assert settlement.settle(sale_id, seconds=60)


def ordered(shop, sale_id, buyer, key=None, **body):
    order_id = win(shop, sale_id, buyer, key, **body)
    settle(sale_id)
    return shop.order(buyer, order_id).json()


def stored(shop, buyer, order_id):
    """The order, once a running worker has stored it."""
    wait_for(lambda: shop.order(buyer, order_id).is_success, 60, every=0.1)
    return shop.order(buyer, order_id).json()


def sell_pay_and_expire(shop):
    """The least that a working installation does. Returns the paid and the expired order."""
    brief, patient = shop.create_sale(1, payment_window_seconds=1), shop.create_sale(1)
    paid, unpaid = (stored(shop, "ann", win_soon(shop, sale, "ann")) for sale in (patient, brief))
    assert shop.pay(paid).json()["state"] == "applied"
    wait_for(lambda: shop.order("ann", unpaid["id"]).json()["status"] == "expired", 60, every=0.2)
    stored(shop, "bob", win_soon(shop, brief, "bob"))
    assert shop.order("ann", paid["id"]).json()["status"] == "paid"
    return paid, unpaid


def metric(shop, name, **labels):
    """The sum of the samples that have these labels, or None if there is none."""
    families = text_string_to_metric_families(shop.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    values = [sample.value for sample in samples if sample.labels.items() >= labels.items()]
    return sum(values) if values else None


def later(**delta):
    return timezone.now() + timedelta(**delta)


def expire_all():
    """As if every payment window had closed just now."""
    Order.objects.filter(status="pending_payment").update(pay_by=timezone.now())
    return expire_orders(now=timezone.now())


def sweep(**delta):
    Sweep()(now=later(**(delta or {"seconds": 2})))


def left(sale_id):
    return int(sale_client(sale_id).hget(sale_key(sale_id), "left"))


def left_by_variant(sale_id):
    return read_counters(sale_id).left_by_variant


def claims(sale_id):
    """The purchases that are in the journal."""
    return list(backlog.claims_of(backlog.with_claims().filter(sale=sale_id)))


def place(shop, sale_id, buyer, method="PUT", query="", **body):
    path = f"/api/v1/sales/{sale_id}/queue{query}"
    return shop.request(method, path, json=body or None, headers=shop.as_buyer(buyer)).json()


def events(shop, after=0):
    found, url = [], f"/api/v1/operator/events?after={after}"
    while url:
        page = shop.get(url, headers=shop.as_operator()).json()
        found, url = found + page["results"], page["next"]
    return found


def is_flagged(shop, sale_id, **body):
    """Only a flag answers a request without a token as sold out."""
    path, headers = f"/api/v1/sales/{sale_id}/purchases", {"Idempotency-Key": "probe"}
    return code(shop.post(path, json=body, headers=headers)) == "sold_out"


def tamper(sale_id, **fields):
    sale_client(sale_id).hset(sale_key(sale_id), mapping=fields)


def terms_of(sale_id):
    return json.loads(sale_client(sale_id).hget(sale_key(sale_id), "terms"))


def tamper_with_terms(sale_id, **terms):
    tamper(sale_id, terms=json.dumps(terms_of(sale_id) | terms))


def keys_of(sale_id):
    """Of a sale in a campaign, these are the keys of the whole campaign."""
    chain = chain_of(sale_id)
    pattern = campaign_key(chain, "*") if chain < 0 else sale_key(sale_id, "*")
    return list(sale_client(sale_id).scan_iter(pattern, count=1000))


def lose(sale_id):
    sale_client(sale_id).delete(sale_key(sale_id), *keys_of(sale_id))


def backup(sale_id):
    """Returns a function that puts Redis back to this moment, for this sale."""
    redis = sale_client(sale_id)
    dumps = {key: redis.dump(key) for key in keys_of(sale_id) if b":rates:" not in key}

    def restore():
        with redis.pipeline() as at_once:  # A gate may be writing its counts for the chart.
            at_once.delete(sale_key(sale_id), *keys_of(sale_id))
            for key, dump in dumps.items():
                at_once.restore(key, 0, dump, replace=True)
            at_once.execute()

    return restore


@contextlib.contextmanager
def pushes_lost():
    """Meanwhile, every gate dies between Redis's answer and the push."""
    with mock.patch.object(Pusher, "push", lambda self, chain, position, then: then(UNKNOWN)):
        yield


def sale_row(sale_id):
    return Sale.objects.get(pk=sale_id)


def assert_sound(sale_id):
    assert audit_sale(sale_id).broken == []


def in_thread(action):
    """A future of `action`, which runs on a database connection of its own."""

    def run():
        try:
            return action()
        finally:
            connection.close()

    pool = ThreadPoolExecutor(1)
    future = pool.submit(run)
    pool.shutdown(wait=False)
    return future


def at_once(*actions):
    barrier = threading.Barrier(len(actions))
    futures = [in_thread(lambda action=action: (barrier.wait(), action())[1]) for action in actions]
    return [future.result() for future in futures]


def wait_until_blocked():
    """Until some other connection waits for a lock."""

    def someone_waits():
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
            return cursor.fetchone()

    wait_for(someone_waits, 5)


class Crash(Exception):
    pass


def crash(*args, **kwargs):
    raise Crash


@transaction.atomic
def tamper_with_rows(**changes):
    """Changes each sale together with its only variant, since PostgreSQL compares the two."""
    Sale.objects.update(**changes)
    Variant.objects.update(**changes)


def slot(starts_in_s, ends_in_s, units=None):
    times = {"starts_at": later(seconds=starts_in_s), "ends_at": later(seconds=ends_in_s)}
    return {name: time.isoformat() for name, time in times.items()} | {"units": units}


def pass_time(sale_id, seconds):
    """Moves a sale with slots back, as if that much time had passed."""
    with locked_sale(sale_id) as sale:
        sale.slots = moved(sale.slots, timedelta(seconds=-seconds))
        sale.starts_at, sale.ends_at = sale.slots[0].starts_at, sale.slots[-1].ends_at
        save_settings(sale)


@contextlib.contextmanager
def redis_down(settings):
    working, settings.REDIS = settings.REDIS, RedisUrl.parse(f"redis://127.0.0.1:{free_port()}")
    try:
        yield
    finally:
        settings.REDIS = working


# Each reason for which a sale is closed has the operator's request that brings it about.
CLOSINGS = {
    "not_started": ("PATCH", "", {"starts_at": later(hours=1).isoformat()}),
    "paused": ("POST", "/pause", None),
    "ended": ("POST", "/end", None),
}
