"""The faults. Each returns when it has ended, with its proof of having hit live traffic."""

import os
import shutil
import signal
import time
from collections.abc import Callable
from typing import NamedTuple

import redis

from inventory.live.keys import sale_key
from loadtests import redis_groups
from loadtests.faults.scene import Scene
from loadtests.shop import wait_for

OUTAGE_S = 2


class Fault(NamedTuple):
    inject: Callable[[Scene], str]
    may_lose: bool = False  # Whether Redis loses acknowledged writes.
    topology: Callable[[redis_groups.Servers], None] = redis_groups.single


def kill_web(scene: Scene) -> str:
    busiest = max(scene.family("web")[1:], key=lambda process: len(process.net_connections()))
    started = time.monotonic()
    busiest.suspend()  # So that it dies with requests in hand.
    time.sleep(0.3)
    busiest.kill()
    return scene.buyers_noticed(started)


def kill_worker(scene: Scene) -> str:
    client = scene.redis
    with scene.stall_settlement():
        client.client_pause(3000, all=False)  # The worker commits, then waits to delete.
    ((_, head),) = client.xrange(sale_key(scene.sale_id, "claims"), count=1)
    wait_for(lambda: scene.sql("SELECT 1 FROM orders_order WHERE id = %s", int(head[b"order"])), 1)
    scene.signal("worker", signal.SIGKILL)
    time.sleep(0.1)
    client.client_unpause()
    return "a committed claim was still in the stream"


def kill_beat(scene: Scene) -> str:
    scene.signal("beat", signal.SIGSTOP)
    overdue = scene.sql(
        """UPDATE orders_order SET pay_by = now() WHERE id IN (SELECT id FROM orders_order
           WHERE sale_id = %s AND status = 'pending_payment' LIMIT 10) RETURNING id""",
        scene.sale_id,
    )
    wait_for(lambda: overdue, 0)
    scene.signal("beat", signal.SIGKILL)
    return "orders were due to expire"


def kill_redis(scene: Scene) -> str:
    started = time.monotonic()
    os.kill(scene.servers.pid(scene.redis_port()), signal.SIGKILL)
    return scene.buyers_noticed(started)


def kill_postgres(scene: Scene) -> str:
    lock = scene.stall_settlement()
    started = time.monotonic()
    scene.signal("postgres", signal.SIGKILL)
    lock.close()
    wait_for(lambda: scene.crowd.since(started, "won"), 2)
    return "a batch was in its transaction, and purchases went on"


def freeze_redis(scene: Scene) -> str:
    pid, started = scene.servers.pid(scene.redis_port()), time.monotonic()
    os.kill(pid, signal.SIGSTOP)
    time.sleep(2 * OUTAGE_S)  # Longer than a node lease.
    os.kill(pid, signal.SIGCONT)
    return scene.buyers_noticed(started)


def empty_redis(scene: Scene) -> str:
    with scene.stall_settlement():
        time.sleep(0.1)  # Claims gather that only Redis knows of.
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


FAULTS = {
    "web-killed": Fault(kill_web),
    "worker-killed": Fault(kill_worker),
    "beat-killed": Fault(kill_beat),
    "redis-killed": Fault(kill_redis),
    "postgres-killed": Fault(kill_postgres),
    "redis-frozen": Fault(freeze_redis),
    "redis-emptied": Fault(empty_redis, may_lose=True),
    "redis-older-copy": Fault(restore_older_redis, may_lose=True),
    "redis-full": Fault(fill_redis),
    "broker-emptied": Fault(empty_broker),
    "sentinel-failover": Fault(lose_primary, topology=redis_groups.sentinel),
    "cluster-primary-killed": Fault(lose_primary, may_lose=True, topology=redis_groups.cluster),
}
