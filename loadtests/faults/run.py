"""One fault, one seed: sell the last units again and again, break, recover, judge."""

import contextlib
import random
import re
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, NamedTuple

import httpx
import psycopg

from loadtests import redis_groups
from loadtests.faults.catalogue import Fault
from loadtests.faults.checker import Verdict
from loadtests.faults.crowd import Crowd
from loadtests.faults.entrants import entrants
from loadtests.faults.judging import judge
from loadtests.faults.scene import MARKED, OVERDUE, PAYMENT_WINDOW_S, Scene
from loadtests.shop import Shop, throwaway_stack, wait_for
from loadtests.stand_ins.base import StandIn
from loadtests.stand_ins.stripe import StripeStandIn
from loadtests.webhook_endpoint import WebhookEndpoint
from seckill.devstack.stack import Stack, new_signing_secret

SHOP_WAITS_S = 5
# The promise about payments assumes that the shop tries again within this time, even after it has
# waited in vain for an answer.
PAYMENT_RETRY_S = SHOP_WAITS_S + 1
RESTOCK_EVERY_S = 0.7
TRIES = 3
SIZES = {"S": 5, "M": 2, "L": 1}
WHY_OVERDUE = """
    SELECT format('sale %%s by %%s, with %%s checkouts and %%s losses; the horizon is %%s old',
        sale_id, now() - min(pay_by), sum(checkouts), (SELECT count(*) FROM orders_loss),
        (SELECT now() - min(recorded_until) FROM orders_callbackreceiver))
    FROM orders_order WHERE status = 'pending_payment' AND pay_by < now() GROUP BY sale_id"""


class Site(NamedTuple):
    stack: Stack
    servers: redis_groups.Servers
    endpoint: WebhookEndpoint
    provider: StandIn


class Result(NamedTuple):
    verdicts: list[Verdict]  # One for each sale.
    recovery_s: float
    proof: str
    refused_by_edge: int

    @property
    def violations(self) -> list[str]:
        return [what for verdict in self.verdicts for what in verdict.violations]


@contextlib.contextmanager
def running_site(
    topology: Callable[[redis_groups.Servers], None], *, edge: bool = False
) -> Iterator[Site]:
    secret = new_signing_secret()
    with (
        redis_groups.servers() as servers,
        WebhookEndpoint(secret) as endpoint,
        StripeStandIn() as provider,
    ):
        topology(servers)
        settings = site_settings(secret, endpoint, provider)
        with throwaway_stack(web=2, workers=1, edge=edge, **servers.settings, **settings) as stack:
            yield Site(stack, servers, endpoint, provider)


def site_settings(secret: str, endpoint: WebhookEndpoint, provider: StandIn) -> dict[str, str]:
    return {
        "SECKILL_PAYMENT_RETRY_SECONDS": str(PAYMENT_RETRY_S),
        "SECKILL_WEBHOOK_SECRET": secret,
        "SECKILL_WEBHOOK_URL": endpoint.url,
        **provider.settings,
    }


def run_once(site: Site, fault: Fault, seed: int) -> Result:
    """The logs of a run that goes wrong outlast its site."""
    has_held = False
    try:
        result = _run(site, fault, seed)
        has_held = not result.violations
        return result
    finally:
        if not has_held:
            kept = tempfile.mkdtemp(prefix="seckill-logs-")
            shutil.copytree(site.stack.home.directory("logs"), kept, dirs_exist_ok=True)
            print(f"The logs are in {kept}.", file=sys.stderr)


def _run(site: Site, fault: Fault, seed: int) -> Result:
    with Shop(site.stack.url, site.stack.settings, timeout_s=SHOP_WAITS_S) as shop:
        refused_before = _refused_by_edge(site)
        # The sales began long enough ago to be open by a clock that is behind.
        brief: dict[str, Any] = {"payment_window_seconds": PAYMENT_WINDOW_S, "starts_in_s": -100}
        listed: dict[str, Any] = {"waiting_list": True, "offer_window_seconds": PAYMENT_WINDOW_S}
        scarce, plenty = (
            shop.create_sale(SIZES, **brief, **listed),
            shop.create_sale(100_000, **brief),
        )
        room = shop.create_sale(2, entry="queue", admit_per_second=10, **brief)
        with (
            Crowd(shop, scarce, seed, threads=6, paying_share=0.6, skus=list(SIZES)) as crowd,
            Crowd(shop, room, seed, threads=3, paying_share=0.5, queues=True) as waiters,
            Crowd(shop, plenty, seed, threads=1, paying_share=0.4) as bystanders,
            entrants(shop, scarce, seed, list(SIZES)) as joined,
            _restocking(shop, {scarce: 2, room: 1}),
        ):
            scene = Scene(
                site.stack,
                site.servers,
                shop,
                site.endpoint,
                site.provider,
                crowd,
                waiters,
                bystanders,
                joined,
            )
            wait_for_recovery(scene, time.monotonic())
            wait_for(
                lambda: crowd.payments and "sold_out" in [each.detail for each in crowd.history]
            )
            time.sleep(random.Random(seed).uniform(0, RESTOCK_EVERY_S))
            started, proof = time.monotonic(), _inject(fault, scene)
            ended = time.monotonic()
            wait_for_recovery(scene, ended)
            recovered = time.monotonic()
            time.sleep(1)
        verdicts = judge(scene, fault, is_during=lambda moment: started <= moment <= recovered + 1)
        for each in scene.crowds + scene.side_sales:
            scene.put_away(each.sale_id)
        if (refused := _refused_by_edge(site)) >= refused_before:  # A restart resets the count.
            refused -= refused_before
        return Result(verdicts, recovered - ended, proof, refused)


def _refused_by_edge(site: Site) -> int:
    metrics = httpx.get(f"{site.stack.web_url}/metrics", trust_env=False, timeout=30).text
    found = re.search(r"^seckill_edge_refusals_total (\S+)", metrics, re.MULTILINE)
    return int(float(found[1])) if found else 0


def _inject(fault: Fault, scene: Scene) -> str:
    """A fault that misses the moment that it aims at is tried again. All tries are judged."""
    for _ in range(TRIES - 1):
        try:
            return fault.inject(scene)
        except TimeoutError as miss:
            print(f"A fault is tried again: {miss}", file=sys.stderr)
        wait_for_recovery(scene, time.monotonic())
    return fault.inject(scene)


@contextlib.contextmanager
def _restocking(shop: Shop, units: dict[int, int]) -> Iterator[None]:
    """A few units at a time, and only when none are left, so that variants keep selling out."""
    stop = threading.Event()

    def restock() -> None:
        while not stop.wait(RESTOCK_EVERY_S):
            for sale_id, delta in units.items():
                with contextlib.suppress(httpx.TransportError):
                    for variant in shop.sale(sale_id).get("variants", []):
                        if not variant["remaining"]:
                            change = {"delta": delta, "reason": "-", "sku": variant["sku"]}
                            shop.operate("POST", f"sales/{sale_id}/stock", change)

    thread = threading.Thread(target=restock)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def wait_for_recovery(scene: Scene, since: float) -> None:
    """Until each sale has a later order, expiry has caught up, and nobody is being turned away."""

    def what_is_missing() -> str:
        if any(each.outcome == "unknown" for each in scene.crowd.history[-10:]):
            return "buyers are still turned away"
        try:
            for crowd in scene.crowds:
                if not scene.has_new_order(crowd, since):
                    return f"sale {crowd.sale_id} has no new order: {crowd.history[-1:]}"
            if scene.sql(MARKED):
                return "rows of the journal are still marked"
            # However slow the machine is, expiry must get as far as the moment of `since`.
            if scene.sql(OVERDUE, timedelta(seconds=max(3, time.monotonic() - since))):
                return f"orders are overdue: {scene.sql(WHY_OVERDUE)}"
            return ""
        except psycopg.OperationalError:
            return "PostgreSQL does not answer"

    try:
        wait_for(lambda: not what_is_missing(), scene.recovery_s, every=0.2)
    except TimeoutError:
        raise TimeoutError(f"No recovery in {scene.recovery_s} s: {what_is_missing()}") from None
