"""One fault, one seed: sell the last units again and again, break, recover, judge."""

import contextlib
import json
import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, NamedTuple

import httpx
import psycopg

from loadtests import redis_groups
from loadtests.faults.catalogue import OVERDUE, Fault
from loadtests.faults.checker import Row, Verdict, check, check_entries
from loadtests.faults.crowd import Attempt, Crowd
from loadtests.faults.entrants import entrants
from loadtests.faults.scene import PROMISED_RECOVERY_S, Scene
from loadtests.shop import Shop, throwaway_stack, wait_for
from loadtests.stand_ins.base import StandIn
from loadtests.stand_ins.stripe import StripeStandIn
from loadtests.webhook_endpoint import WebhookEndpoint
from seckill.devstack.stack import Stack, new_signing_secret

PAYMENT_WINDOW_S = 2
SHOP_WAITS_S = 5
# The promise about payments assumes that the shop tries again within this time, even after it has
# waited in vain for an answer.
PAYMENT_RETRY_S = SHOP_WAITS_S + 1
RESTOCK_EVERY_S = 0.7
TRIES = 3
KEPT = "SELECT 1 FROM inventory_variant WHERE kept > 0"
# An order's time to pay is longer, by this many seconds, if PostgreSQL's clock has stepped back.
LONGER_THAN_A_WINDOW = """SELECT greatest(0, extract(epoch FROM max(pay_by) - now()) - %s)::float
                          FROM orders_order WHERE status = 'pending_payment'"""
SIZES = {"S": 5, "M": 2, "L": 1}


class Site(NamedTuple):
    stack: Stack
    servers: redis_groups.Servers
    endpoint: WebhookEndpoint
    provider: StandIn
    durability: str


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
    topology: Callable[[redis_groups.Servers], None], durability: str, *, edge: bool = False
) -> Iterator[Site]:
    secret = new_signing_secret()
    with (
        redis_groups.servers() as servers,
        WebhookEndpoint(secret) as endpoint,
        StripeStandIn() as provider,
    ):
        topology(servers)
        settings = site_settings(durability, secret, endpoint, provider)
        with throwaway_stack(web=2, workers=1, edge=edge, **servers.settings, **settings) as stack:
            yield Site(stack, servers, endpoint, provider, durability)


def site_settings(
    durability: str, secret: str, endpoint: WebhookEndpoint, provider: StandIn
) -> dict[str, str]:
    return {
        "SECKILL_DURABILITY": durability,
        "SECKILL_PAYMENT_RETRY_SECONDS": str(PAYMENT_RETRY_S),
        "SECKILL_WEBHOOK_SECRET": secret,
        "SECKILL_WEBHOOK_URL": endpoint.url,
        **provider.settings,
    }


def run_once(site: Site, fault: Fault, seed: int) -> Result:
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
        verdicts = _judge(
            scene,
            fault._replace(may_lose=fault.may_lose and site.durability == "redis"),
            is_during=lambda moment: started <= moment <= recovered + 1,
        )
        for sale_id in (scarce, plenty, room):
            scene.put_away(sale_id)
        return Result(verdicts, recovered - ended, proof, _refused_by_edge(site) - refused_before)


def _refused_by_edge(site: Site) -> int:
    metrics = httpx.get(f"{site.stack.web_url}/metrics", trust_env=False, timeout=30).text
    found = re.search(r"^seckill_edge_refusals_total (\S+)", metrics, re.MULTILINE)
    return int(float(found[1])) if found else 0


def _inject(fault: Fault, scene: Scene) -> str:
    """A fault that misses the moment that it aims at is tried again. All tries are judged."""
    for _ in range(TRIES - 1):
        with contextlib.suppress(TimeoutError):
            return fault.inject(scene)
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
    """Until each sale has a later order, expiry keeps up, and nobody is being turned away."""

    def what_is_missing() -> str:
        if any(each.outcome == "unknown" for each in scene.crowd.history[-10:]):
            return "buyers are still turned away"
        try:
            for crowd in scene.crowds:
                if not scene.has_new_order(crowd, since):
                    return f"sale {crowd.sale_id} has no new order: {crowd.history[-1:]}"
            return "orders are overdue" if scene.sql(OVERDUE, timedelta(seconds=3)) else ""
        except psycopg.OperationalError:
            return "PostgreSQL does not answer"

    try:
        wait_for(lambda: not what_is_missing(), scene.recovery_s, every=0.2)
    except TimeoutError:
        raise TimeoutError(f"No recovery in {scene.recovery_s} s: {what_is_missing()}") from None


def _judge(scene: Scene, fault: Fault, is_during: Callable[[float], bool]) -> list[Verdict]:
    reports: dict[int, dict] = {}

    def is_at_rest() -> bool:
        if scene.sql(OVERDUE, timedelta(days=-1)) or scene.sql(KEPT):
            return False
        sales = json.loads(scene.stack.run("audit", "--json").stdout)["sales"]
        for sale in sales:
            sale["broken"] = [each for each in sale["broken"] if not each.startswith(scene.excused)]
        reports.update({report["sale"]: report for report in sales})
        ours = [reports[crowd.sale_id] for crowd in scene.crowds]
        return not any(
            each["queued"] or each["broken"] or each["sold"] > each["paid"] for each in ours
        )

    time.sleep(scene.sql(LONGER_THAN_A_WINDOW, PAYMENT_WINDOW_S)[0][0])
    with contextlib.suppress(TimeoutError):
        wait_for(is_at_rest, PROMISED_RECOVERY_S, every=0.2)
    if not reports:
        raise TimeoutError("Orders that await payment were left over.")
    return [
        _judge_sale(scene, crowd, reports[crowd.sale_id], fault, is_during)
        for crowd in scene.crowds
    ]


def _judge_sale(
    scene: Scene, crowd: Crowd, report: dict, fault: Fault, is_during: Callable[[float], bool]
) -> Verdict:
    def state_of(win: Attempt) -> str:
        return scene.shop.result(crowd.sale_id, win.buyer, win.detail).json().get("state", "")

    rows = scene.sql(
        """SELECT id::text, buyer, idempotency_key, quantity, status, sku,
                  id IN (SELECT order_id FROM inventory_stockmovement WHERE kind = 'revived'),
                  source = 'purchase'
           FROM orders_order WHERE sale_id = %s""",
        crowd.sale_id,
    )
    variants = scene.shop.sale(crowd.sale_id).get("variants", [])
    orders, on_sale = (
        [Row(*row) for row in rows],
        {each["sku"]: each["remaining"] for each in variants},
    )
    verdict = check(
        crowd.history,
        crowd.payments,
        orders,
        stock=dict(
            scene.sql("SELECT sku, stock FROM inventory_variant WHERE sale_id = %s", crowd.sale_id)
        ),
        on_sale=on_sale,
        sku_for=crowd.sku_for,
        is_scarce=crowd is not scene.bystanders,
        is_unharmed=fault.is_local and crowd is scene.bystanders,
        is_behind=lambda moment: fault.rolls_back and is_during(moment),
        is_cut_off=lambda moment: fault.hides_callbacks and is_during(moment),
        may_lose=fault.may_lose,
        state_of=state_of,
    )
    verdict.violations += report["broken"]
    if crowd is scene.crowd:
        won = scene.sql(
            "SELECT public_id::text, order_id::text FROM orders_entry WHERE sale_id = %s",
            crowd.sale_id,
        )
        verdict.violations += check_entries(scene.joined, dict(won), orders, on_sale=on_sale)
        verdict.violations += scene.findings
        verdict.entries = len(scene.joined)
    released = {row[0] for row in rows if row[4] in ("expired", "cancelled")}
    if payable := sum(
        scene.provider.pay(crowd.links[each]) for each in released & set(crowd.links)
    ):
        verdict.violations.append(f"{payable} released orders could still be paid")
    return verdict
