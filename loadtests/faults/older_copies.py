"""The faults in which Redis goes back in time, by a restart on a snapshot or by a failover.

The sweep finds an older copy within a second. So where a fault sends buyers of its own, beat stands
still until they have met that copy.
"""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait

from loadtests.faults.crowd import RETRY_EVERY_S, Closing, Crowd
from loadtests.faults.scene import Scene
from loadtests.shop import wait_for

UNITS = 20
LAG_S = 1.5
BEAT_STANDS_STILL_S = 5


def restore_an_older_copy(scene: Scene) -> str:
    with snapshot(scene):
        taken = time.monotonic()
        time.sleep(1)
        wait_for(lambda: scene.bystanders.since(taken, "won"), 5)
        started = time.monotonic()
        restart_on_the_snapshot(scene)
    return f"Redis came back without the last wins; {scene.buyers_noticed(started)}"


def promote_a_lagging_replica(scene: Scene) -> str:
    old_port, primary = scene.redis_port(), scene.redis
    links = primary.info("replication")
    replicas = [scene.servers.client(links[f"slave{n}"]["port"]) for n in range(2)]
    try:
        for replica in replicas:
            replica.config_set("masterauth", "wrong")  # So that it cannot catch up.
        primary.client_kill_filter(_type="replica")
        time.sleep(LAG_S)
        wait_for(
            lambda: all(scene.is_behind(each, scene.bystanders.sale_id) for each in replicas), 5
        )
        scene.servers.destroy(old_port)
    finally:
        for replica in replicas:
            replica.config_set("masterauth", scene.servers.password)
    wait_for(lambda: scene.redis_port() != old_port, every=0.1)
    return "the promoted replica lacked committed wins"


def bring_back_sold_units(scene: Scene) -> str:
    sales = [scene.open_side_sale(UNITS) for _ in range(2)]
    with snapshot(scene):
        _sell_out_around_a_restart_of_web(scene, *sales)
        _meet_the_older_copy(scene, sales, "newcomer")
    return "newcomers met a copy that still had the sold units"


def forget_the_winners(scene: Scene) -> str:
    """In the copy, the sales are sold out to others. The winners came after a restock."""
    sales = [scene.open_side_sale(1) for _ in range(2)]
    for sale in sales:
        sale.buy("first", "key")
    with snapshot(scene):
        for sale in sales:
            _operate(scene, "POST", f"sales/{sale.sale_id}/stock", {"delta": UNITS, "reason": "-"})
        _sell_out_around_a_restart_of_web(scene, *sales)
        _meet_the_older_copy(scene, sales, "winner")
    return "winners retried at a sold-out copy that lacked them"


def undo_the_operators_changes(scene: Scene) -> str:
    changes = {
        "ended": ("POST", "/end", None),
        "paused": ("POST", "/pause", None),
        "not_eligible": ("PATCH", "", {"required_claim": {"name": "tier", "value": "gold"}}),
    }
    sales = {code: scene.open_side_sale(100) for code in changes}
    for sale in sales.values():
        sale.buy("first", "key")
    with snapshot(scene):
        for code, (method, action, body) in changes.items():
            _operate(scene, method, f"sales/{sales[code].sale_id}{action}", body)
            sales[code].closing = Closing(time.monotonic(), code)
        _meet_the_older_copy(scene, list(sales.values()), "newcomer")
    return "newcomers met a copy in which all three sales were open"


@contextlib.contextmanager
def snapshot(scene: Scene) -> Iterator[None]:
    """While this lasts, Redis has a snapshot of this moment to start from."""
    scene.redis.save()
    try:
        yield
    finally:
        (scene.servers.folder(scene.redis_port()) / "dump.rdb").unlink()


def restart_on_the_snapshot(scene: Scene) -> None:
    if not scene.restart_redis():
        raise TimeoutError("Redis has not read its snapshot.")


def _operate(scene: Scene, method: str, path: str, body: object) -> None:
    wait_for(lambda: scene.shop.operate(method, path, body).is_success, every=RETRY_EVERY_S)


def _sell_out_around_a_restart_of_web(scene: Scene, before: Crowd, after: Crowd) -> None:
    """The new web processes never hear of the first sale's winners, but do of the second's."""

    def win(sale: Crowd, buyer: str) -> None:
        """Units that were added wait until no flag can say that the sale is sold out."""
        wait_for(lambda: sale.buy(buyer, "key").outcome == "won", every=RETRY_EVERY_S)

    def sell_out(sale: Crowd) -> None:
        for number in range(UNITS):
            win(sale, f"winner-{number}")

    sell_out(before)
    scene.restart_web()
    sell_out(after)


def _meet_the_older_copy(scene: Scene, sales: list[Crowd], name: str) -> None:
    with ThreadPoolExecutor(UNITS * len(sales)) as buyers, scene.frozen("beat"):
        restart_on_the_snapshot(scene)
        if not all(scene.is_behind(scene.redis, sale.sale_id) for sale in sales):
            raise TimeoutError("A sale was rebuilt before its buyers came.")
        asking = [
            buyers.submit(sale.buy, f"{name}-{number}", "key")
            for number in range(UNITS)
            for sale in sales
        ]
        wait(asking, BEAT_STANDS_STILL_S)
    for each in asking:
        each.result()
