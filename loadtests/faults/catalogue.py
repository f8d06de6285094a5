"""The faults. Each returns when it has ended, with its proof of having hit live traffic."""

import contextlib
import itertools
import os
import shutil
import signal
import time
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

import psutil
import redis
from msgspec import msgpack

from inventory.live.keys import sale_key
from loadtests import redis_groups
from loadtests.faults.entries import kill_a_draw, kill_an_offer
from loadtests.faults.nuisance import (
    FALSE_CREDENTIALS,
    LARGE_FILE,
    any_was_answered,
    stalled_bodies,
    unread_requests,
)
from loadtests.faults.scene import Scene
from loadtests.shop import wait_for

OUTAGE_S = 2
OVERDUE = "SELECT 1 FROM orders_order WHERE status = 'pending_payment' AND pay_by < now() - %s"


class Fault(NamedTuple):
    inject: Callable[[Scene], str]
    may_lose: bool = False  # Whether Redis loses acknowledged writes.
    rolls_back: bool = False  # Whether it then serves an older state, until that is noticed.
    hides_callbacks: bool = False  # Whether it stops callbacks where Seckill cannot see that.
    is_local: bool = False  # Whether other sales must notice nothing.
    is_at_the_socket: bool = False  # Whether it aims at the web server itself, not through nginx.
    topology: Callable[[redis_groups.Servers], None] = redis_groups.single


def _busiest_web_process(scene: Scene) -> psutil.Process:
    return max(scene.family("web")[1:], key=lambda process: len(process.net_connections()))


def kill_web(scene: Scene) -> str:
    busiest, started = _busiest_web_process(scene), time.monotonic()
    busiest.suspend()  # So that it dies with requests in hand.
    time.sleep(0.3)
    busiest.kill()
    return scene.buyers_noticed(started)


def freeze_web(scene: Scene) -> str:
    busiest, started = _busiest_web_process(scene), time.monotonic()
    busiest.suspend()
    time.sleep(3 * OUTAGE_S)  # Longer than the shop waits for an answer.
    busiest.resume()
    return scene.buyers_noticed(started)


def kill_worker(scene: Scene) -> str:
    client = scene.redis

    def a_claim_is_committed() -> bool:
        streams = [sale_key(crowd.sale_id, "batches") for crowd in scene.crowds]
        oldest = [fields for key in streams for _, fields in client.xrange(key, count=1)]
        heads = [pk for each in oldest for pk in msgpack.decode(each[b"requests"])["order_ids"]]
        return bool(scene.sql("SELECT 1 FROM orders_order WHERE id = ANY(%s)", heads))

    with scene.stall_settlement():
        client.client_pause(3000, all=False)  # The worker commits, then waits to delete.
    try:
        wait_for(a_claim_is_committed, 1)
        scene.signal("worker", signal.SIGKILL)
        time.sleep(0.1)
    finally:
        client.client_unpause()
    return "a committed claim was still in the stream"


def kill_beat(scene: Scene) -> str:
    scene.signal("beat", signal.SIGSTOP)
    try:
        wait_for(lambda: scene.sql(OVERDUE, timedelta()), 10)
    finally:
        scene.signal("beat", signal.SIGKILL)
    return "orders were due to expire"


def kill_redis(scene: Scene) -> str:
    started = time.monotonic()
    os.kill(scene.servers.pid(scene.redis_port()), signal.SIGKILL)
    return scene.buyers_noticed(started)


def kill_postgres(scene: Scene) -> str:
    lock = scene.stall_settlement()
    scene.signal("postgres", signal.SIGKILL)
    lock.close()
    return "a batch was in its transaction"


def freeze_redis(scene: Scene) -> str:
    pid, started = scene.servers.pid(scene.redis_port()), time.monotonic()
    os.kill(pid, signal.SIGSTOP)
    time.sleep(2 * OUTAGE_S)  # Longer than a node lease.
    os.kill(pid, signal.SIGCONT)
    return scene.buyers_noticed(started)


def empty_redis(scene: Scene) -> str:
    with scene.stall_settlement():
        time.sleep(0.3)  # Claims gather that only Redis knows of.
        started = time.monotonic()
        scene.redis.flushall()
    return scene.buyers_noticed(started)


def restore_older_redis(scene: Scene) -> str:
    port = scene.redis_port()
    live, copy = (scene.servers.folder(port) / name for name in ("appendonlydir", "copy"))
    shutil.copytree(live, copy)
    time.sleep(1)
    pid, started = scene.servers.pid(port), time.monotonic()
    os.kill(pid, signal.SIGSTOP)
    shutil.rmtree(live)
    copy.rename(live)
    os.kill(pid, signal.SIGKILL)
    return scene.buyers_noticed(started)


def fill_redis(scene: Scene) -> str:
    started = time.monotonic()
    scene.redis.config_set("maxmemory", 1)
    time.sleep(OUTAGE_S)
    scene.redis.config_set("maxmemory", 0)
    return scene.buyers_noticed(started)


def empty_broker(scene: Scene) -> str:
    worker = scene.family("worker")[0]
    with redis.Redis.from_url(scene.servers.settings["CELERY_BROKER_URL"]) as broker:
        worker.suspend()  # So that a message is there to be lost.
        try:
            wait_for(lambda: broker.llen("settlement"), 10)
            broker.flushdb()
        finally:
            worker.resume()
    return "a waiting message was destroyed"


def lose_primary(scene: Scene) -> str:
    started = time.monotonic()
    scene.servers.destroy(scene.redis_port())
    return scene.buyers_noticed(started)


def hold_the_sales_row(scene: Scene) -> str:
    with scene.postgres() as holder:
        # No order is stored while the row is held, so somebody must be about to pay already.
        wait_for(lambda: scene.crowd.next_payment_at > time.monotonic() + 0.5)
        holder.execute(
            "SELECT FROM inventory_sale WHERE id = %s FOR NO KEY UPDATE", [scene.sale_id]
        )
        started = time.monotonic()
        payments = scene.crowd.payments
        paid = wait_for(lambda: [p for p in payments if p.at > started and p.state == "waiting"], 5)
        scene.bystanders_go_on(started)
        late = timedelta(seconds=2)
        wait_for(lambda: scene.sql(f"{OVERDUE} AND id = %s", late, paid[0].order_id), 10)
        scene.shop.get(f"{scene.stack.web_url}/metrics").raise_for_status()
    return "payments waited past their deadline"


def flood(scene: Scene) -> str:
    port, started = scene.shop.base_url.port or 0, time.monotonic()
    with (
        unread_requests(port, "/api/v1/sales", clients=700, each=5),  # Answered from memory.
        unread_requests(port, "/nope", clients=1400, each=5) as for_django,
    ):
        scene.bystanders_go_on(started)
        if not any(b"503 Service" in client.recv(4096) for client in for_django):
            raise TimeoutError("The flood did not fill its queue.")
    return "the flood itself got 503"


def flood_as_staff(scene: Scene) -> str:
    port, idle_sale = scene.shop.base_url.port or 0, scene.shop.create_sale(1)
    with contextlib.ExitStack() as floods:
        clients = [
            client
            for path, header in FALSE_CREDENTIALS.items()
            for client in floods.enter_context(
                unread_requests(port, path, clients=700, each=8, header=header)
            )
        ]
        for action in ("pause", "resume") * 3:
            scene.shop.operate("POST", f"sales/{idle_sale}/{action}").raise_for_status()
        scene.bystanders_go_on(time.monotonic())
        if not any(b"503 Service" in client.recv(4096) for client in clients):
            raise TimeoutError("The flood did not fill its queue.")
    scene.put_away(idle_sale)
    return "the flood got 503, and the operator's pauses did not"


def stall_bodies(scene: Scene) -> str:
    """The strangers send more than both web processes have room for."""
    port, shop, padding = scene.shop.base_url.port or 0, scene.shop, " " * 20_000
    with (
        stalled_bodies(port, "/api/v1/payments/callback", clients=200, sent_bytes=10**6) as payers,
        stalled_bodies(port, "/api/v1/operator/sales", clients=200, sent_bytes=10**6) as others,
    ):
        shop.create_sale(1, draft=True, note=padding)
        for crowd in scene.crowds:
            crowd.more_in_payments = {"note": padding}
        shop.pay(
            {"id": "1", "amount": "1", "currency": "CNY"}, type="other", note=padding
        ).raise_for_status()
        scene.bystanders_go_on(time.monotonic())
        time.sleep(OUTAGE_S)  # Orders that were paid with large callbacks come to their deadline.
        if not (any_was_answered(payers) and any_was_answered(others)):
            raise TimeoutError("The stalled bodies did not fill their room.")
    return "stalled bodies were dropped, and callbacks of 20 KB were not"


def stall_downloads(scene: Scene) -> str:
    with unread_requests(scene.shop.base_url.port or 0, LARGE_FILE, clients=40, each=8) as clients:
        for client in clients:
            client.recv(1)
        scene.bystanders_go_on(time.monotonic())
    return "40 downloads had begun"


def add_a_column(scene: Scene) -> str:
    with scene.postgres() as migration:
        migration.execute("ALTER TABLE orders_order ADD note text NOT NULL DEFAULT ''")
        migration.execute("ALTER TABLE orders_order ALTER note DROP DEFAULT")
    try:
        time.sleep(OUTAGE_S)
        wait_for(lambda: scene.redis.xlen(sale_key(scene.bystanders.sale_id, "batches")), 5)
    finally:
        with scene.postgres() as migration:
            migration.execute("ALTER TABLE orders_order DROP note")
    return "claims were waiting"


def slow_the_shop(scene: Scene) -> str:
    slow, heard = [], len(scene.endpoint.received)

    def every_twentieth(event: object) -> bool:
        slow.append(event)
        return len(slow) % 20 == 1

    scene.endpoint.dribbles = every_twentieth
    try:
        wait_for(
            lambda: scene.sql("SELECT 1 FROM orders_event WHERE last_error LIKE 'Timeout%%'"), 20
        )
        wait_for(lambda: len(scene.endpoint.received) > heard + 40, 10)
    finally:
        scene.endpoint.dribbles = lambda event: False
    return "an attempt timed out, and others were delivered"


def lose_a_large_ended_sale(scene: Scene) -> str:
    ended, client = scene.shop.create_sale(20_000, starts_in_s=-10_000), scene.redis
    scene.sql(
        """INSERT INTO orders_order (id, sale_id, buyer, idempotency_key, quantity, amount,
                                     currency, status, failure, created_at, pay_by)
           SELECT %s * 100000 + n, %s, n, n, 1, 1, 'CNY', 'failed', 'sold_out', now(), now()
           FROM generate_series(1, 20000) AS n RETURNING 1""",
        ended,
        ended,
    )
    client.config_set("maxmemory", client.info("memory")["used_memory"] + 1_500_000)
    try:
        scene.sql(
            """UPDATE inventory_sale SET settled = 20000, finished_at = NULL
               WHERE id = %s RETURNING id""",
            ended,
        )
        wait_for(lambda: not client.hexists(sale_key(ended), "loaded"), 20)
        scene.bystanders_go_on(time.monotonic())
    finally:
        scene.put_away(ended)
        client.config_set("maxmemory", 0)
    return "the ended sale did not fit"


def freeze_the_provider(scene: Scene) -> str:
    """Half of all notifications are lost. The provider freezes just after such a buyer has paid."""
    provider, is_lost = scene.provider, itertools.cycle([True, False])
    unheard = """SELECT 1 FROM orders_order WHERE status = 'pending_payment' AND id = ANY(%s)
                     AND sale_id = %s AND pay_by < now() - interval '3 s'"""
    lost_before, provider.loses_notification = provider.lost, lambda: next(is_lost)
    scene.crowd.provider = scene.room.provider = provider

    def freeze_at_the_last_unit() -> bool:
        if (lost := next(is_lost)) and not scene.shop.sale(scene.sale_id)["remaining"]:
            provider.thawed.clear()
        return lost

    try:
        wait_for(lambda: provider.lost >= lost_before + 5)
        provider.loses_notification = freeze_at_the_last_unit
        wait_for(lambda: not provider.thawed.is_set())
        provider.loses_notification, frozen_at = lambda: next(is_lost), time.monotonic()
        time.sleep(4 * OUTAGE_S)  # Longer than Seckill waits for an answer.
        paid = [int(each.order_id) for each in scene.crowd.payments]
        wait_for(lambda: scene.sql(unheard, paid, scene.sale_id), 1)
        scene.bystanders_go_on(frozen_at)
    finally:
        provider.thawed.set()
    return "paid orders were past their deadline, and Seckill had not heard"


def both(first: Fault, second: Fault) -> Fault:
    """The second strikes before the first is recovered from."""
    return Fault(
        lambda scene: "; ".join(dict.fromkeys([first.inject(scene), second.inject(scene)])),
        may_lose=first.may_lose or second.may_lose,
    )


FAULTS = {
    "web-killed": Fault(kill_web),
    "web-frozen": Fault(freeze_web),
    "worker-killed": Fault(kill_worker),
    "beat-killed": Fault(kill_beat),
    "postgres-killed": Fault(kill_postgres),
    "redis-killed": Fault(kill_redis),
    "redis-frozen": Fault(freeze_redis),
    "redis-emptied": Fault(empty_redis, may_lose=True),
    "redis-older-copy": Fault(restore_older_redis, may_lose=True, rolls_back=True),
    "redis-full": Fault(fill_redis),
    "broker-emptied": Fault(empty_broker),
    "column-added": Fault(add_a_column),
    "sale-row-held": Fault(hold_the_sales_row, is_local=True),
    "flood": Fault(flood, is_local=True, is_at_the_socket=True),
    "false-credentials": Fault(flood_as_staff, is_local=True, is_at_the_socket=True),
    "bodies-stalled": Fault(stall_bodies, is_local=True, is_at_the_socket=True),
    "downloads-stalled": Fault(stall_downloads, is_local=True, is_at_the_socket=True),
    "shop-slow": Fault(slow_the_shop, is_local=True),
    "provider-frozen": Fault(freeze_the_provider, is_local=True),
    "offer-killed": Fault(kill_an_offer),
    "draw-killed": Fault(kill_a_draw),
    "ended-sale-too-large": Fault(lose_a_large_ended_sale, is_local=True),
    "sentinel-failover": Fault(lose_primary, topology=redis_groups.sentinel),
    "cluster-primary-killed": Fault(
        lose_primary, may_lose=True, rolls_back=True, topology=redis_groups.cluster
    ),
}
FAULTS |= {
    f"{first}+{second}": both(FAULTS[first], FAULTS[second])
    for first, second in [
        ("redis-emptied", "postgres-killed"),
        ("postgres-killed", "web-killed"),
        ("beat-killed", "redis-killed"),
    ]
}
