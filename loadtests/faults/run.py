"""One fault, one seed: sell, break, recover, sell out, judge."""

import contextlib
import random
import time
from collections.abc import Iterator
from typing import NamedTuple

import psycopg

from loadtests import redis_groups
from loadtests.faults.catalogue import Fault
from loadtests.faults.checker import Row, Verdict, check
from loadtests.faults.crowd import Attempt, Crowd
from loadtests.faults.scene import Scene
from loadtests.shop import Shop, audit, throwaway_stack, wait_for
from seckill.devstack.stack import Stack

PLENTY = 100_000
LAST_UNITS = 60
PROMISED_RECOVERY_S = 30


class Result(NamedTuple):
    verdict: Verdict
    recovery_s: float
    proof: str


def run_fault(fault: Fault, seeds: list[int]) -> Iterator[Result]:
    # A failover uses up a replica, so those topologies are built anew for each seed.
    groups = [seeds] if fault.topology is redis_groups.single else [[seed] for seed in seeds]
    for group in groups:
        with redis_groups.servers() as servers:
            fault.topology(servers)
            with throwaway_stack(web=2, workers=1, **servers.settings) as stack:
                yield from (run_once(stack, servers, fault, seed) for seed in group)


def run_once(stack: Stack, servers: redis_groups.Servers, fault: Fault, seed: int) -> Result:
    with Shop(stack.url, stack.settings, timeout_s=5) as shop:
        sale_id = shop.create_sale(PLENTY)
        with Crowd(shop, sale_id, seed) as crowd:
            scene = Scene(stack, servers, shop, sale_id, crowd)
            _wait_for_recovery(scene, time.monotonic())
            time.sleep(random.Random(seed).uniform(0.5, 1.5))
            proof = fault.inject(scene)
            ended = time.monotonic()
            _wait_for_recovery(scene, ended)
            recovery_s = time.monotonic() - ended
            time.sleep(1)
            scarce_at = time.monotonic() - 1  # An attempt is dated by its start.
            wait_for(lambda: _cut_stock(scene), PROMISED_RECOVERY_S, every=0.1)
            wait_for(lambda: any(seen.detail == "sold_out" for seen in crowd.history[-20:]))
        return Result(_judge(scene, scarce_at, fault.may_lose), recovery_s, proof)


def _wait_for_recovery(scene: Scene, since: float) -> None:
    """Until a later purchase is an order, no order is overdue and nobody is being turned away."""

    def recovered() -> bool:
        known = {seen.detail for seen in scene.crowd.history if seen.at < since}
        fresh = [
            int(win.detail) for win in scene.crowd.since(since, "won") if win.detail not in known
        ]
        overdue = "SELECT 1 FROM orders_order WHERE status = 'pending_payment' AND pay_by < now()"
        with contextlib.suppress(psycopg.OperationalError):
            stored = scene.sql("SELECT 1 FROM orders_order WHERE id = ANY(%s)", fresh)
            refused = any(seen.outcome == "unknown" for seen in scene.crowd.history[-20:])
            return bool(stored) and not refused and not scene.sql(overdue)
        return False

    wait_for(recovered, PROMISED_RECOVERY_S, every=0.1)


def _cut_stock(scene: Scene) -> bool:
    remaining = scene.shop.sale(scene.sale_id).get("remaining")
    if remaining is None or remaining <= LAST_UNITS:
        return remaining is not None
    change = {"delta": LAST_UNITS - remaining, "reason": "Force a sell-out"}
    return scene.shop.operate("POST", f"sales/{scene.sale_id}/stock", change).is_success


def _judge(scene: Scene, scarce_at: float, may_lose: bool) -> Verdict:
    def is_at_rest() -> bool:
        report.update(audit(scene.stack, scene.sale_id))
        return report["queued"] == 0 and not report["broken"]

    def state_of(win: Attempt) -> str:
        return scene.shop.result(scene.sale_id, win.buyer, win.detail).json().get("state", "")

    report: dict = {}
    with contextlib.suppress(TimeoutError):
        wait_for(is_at_rest, PROMISED_RECOVERY_S)
    time.sleep(0.8)  # Returned units wait for the last lease.
    rows = scene.sql(
        """SELECT id::text, buyer, idempotency_key, quantity, status FROM orders_order
           WHERE sale_id = %s""",
        scene.sale_id,
    )
    verdict = check(
        scene.crowd.history,
        [Row(*row) for row in rows],
        stock=report["stock"],
        on_sale=scene.shop.sale(scene.sale_id).get("remaining", 0),
        scarce_at=scarce_at,
        may_lose=may_lose,
        state_of=state_of,
    )
    verdict.violations += report["broken"]
    return verdict
