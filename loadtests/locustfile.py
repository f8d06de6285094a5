"""A crowd for one sale. Each Locust user is one buyer, who comes once.

    export SECKILL_JWT_SECRET=... SECKILL_PAYMENT_SECRET=...
    locust -f loadtests/locustfile.py --host https://staging.example --sale 7 -u 5000 -r 1000

Without the payment secret, nobody pays.
"""

import functools
import json
import os
import random
import time
import uuid
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import gevent
import gevent.event
import gevent.ssl
from locust import FastHttpUser, events, task
from locust.runners import LocalRunner

from loadtests.signing import buyer_token, payment_for, signed_callback

SCRIPTS = 0.1  # These react at once. People take seconds.
DOUBLE_CLICKERS = 0.1
PATIENT = 0.1  # These keep trying for units that come back.
FLEXIBLE = 0.3  # When their size is gone, these try the next one.
CANCELLERS = ABANDONERS = 0.15
PATIENCE_S = 20
PATIENCE_IN_QUEUE_S = 60
MAX_RETRIES = 10
REFUSALS = (403, 409, 429)


class Crowd:
    """What the buyers of one run share."""

    def __init__(self) -> None:
        self.sale: dict[str, Any] = {}
        self.opens_at = self.draws_at = 0.0
        self.done = 0
        self.outcomes: Counter[str] = Counter()
        self.buyers: Counter[str] = Counter()
        self.wins: Counter[str] = Counter()
        self.demand: Counter[str] = Counter()  # First choices, by SKU.
        self.order_ids: dict[str, set[str]] = {}  # By idempotency key.
        self.tokens: list[str] = []  # If these are given, the crowd signs none itself.
        self.trouble: Counter[int] = Counter()  # 429s and 5xx of any route, and 0 for no answer.
        self.by_second: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self.waits_ms: defaultdict[str, list[float]] = defaultdict(list)
        self.lag_ms = 0.0  # The longest that this process has kept a ready buyer waiting.

    def token(self) -> str:
        if self.tokens:
            return self.tokens.pop()
        return buyer_token(os.environ["SECKILL_JWT_SECRET"], f"buyer-{uuid.uuid4().hex}")

    def time_step(self, step: str, since: float) -> None:
        self.waits_ms[step].append(1000 * (time.monotonic() - since))
        self.by_second[step][int(time.time())] += 1


crowd = Crowd()


def choose_sizes(skus: list[str]) -> list[str]:
    """One buyer's, best first. Most want the middle ones."""
    size = int(random.betavariate(5, 5) * len(skus))
    return skus[size : size + (2 if random.random() < FLEXIBLE else 1)]


@functools.cache
def shared_tls(cafile: object = None) -> Any:
    """Locust would load every root certificate anew for each buyer, and be the bottleneck."""
    return gevent.ssl.create_default_context()


class Buyer(FastHttpUser):
    ssl_context_factory = staticmethod(shared_tls)
    insecure = False

    @task
    def visit(self) -> None:
        self.kind = "script" if random.random() < SCRIPTS else "person"
        self.token = crowd.token()
        self.base = f"/api/v1/sales/{crowd.sale['id']}"
        patience_s = PATIENCE_IN_QUEUE_S if crowd.sale["entry"] == "queue" else PATIENCE_S
        self.leaves_at = max(time.time(), crowd.opens_at) + patience_s
        self.skus = choose_sizes([variant["sku"] for variant in crowd.sale["variants"]])
        crowd.buyers[self.kind] += 1
        crowd.demand[self.skus[0]] += 1
        try:
            self.enter_the_raffle() if crowd.sale["entry"] == "raffle" else self.shop()
        finally:
            crowd.done += 1
        gevent.event.Event().wait()  # Locust would replace a user who stopped.

    def shop(self) -> None:
        key, patient = uuid.uuid4().hex, random.random() < PATIENT
        if crowd.sale["entry"] == "queue":
            self.react((crowd.opens_at - time.time()) * 0.8)
            self.call("PUT", "/queue")
        gevent.sleep(crowd.opens_at - time.time())
        self.react(8)
        first_try = True
        while time.time() < self.leaves_at:
            url = self.purchase_url(patient)
            if url and (order_id := self.buy(url, key)):
                crowd.wins[self.kind] += 1
                self.finish(
                    order_id, may_give_up=first_try and crowd.wins.total() <= crowd.sale["stock"]
                )
                return
            if url and crowd.sale["entry"] == "queue":
                self.call("DELETE", "/queue")  # Their size is gone, so the turn is of no use.
            if not patient:
                return
            first_try = False
            gevent.sleep(random.uniform(1, 3))

    def enter_the_raffle(self) -> None:
        gevent.sleep(crowd.opens_at - time.time())
        self.react(8)
        for _ in range(3 if self.kind == "script" else 1):  # It gains them nothing.
            self.call("PUT", "/entry", json={"sku": self.skus[0]})
        gevent.sleep(crowd.draws_at - time.time())
        self.react(3)
        entry, leaves_at = self.call("GET", "/entry"), crowd.draws_at + PATIENCE_S
        while entry.get("state") in ("entered", "waiting"):
            is_far_behind = (entry["position"] or 0) > crowd.sale["stock"]
            if (is_far_behind or time.time() > leaves_at) and not self.call("DELETE", "/entry"):
                return
            gevent.sleep(random.uniform(1, 3))
            entry = self.call("GET", "/entry")
        if order_id := entry.get("order_id"):
            crowd.order_ids[entry["id"]] = {order_id}
            crowd.wins[self.kind] += 1
            self.finish(order_id, may_give_up=crowd.wins.total() <= crowd.sale["stock"])

    def react(self, slowest_s: float) -> None:
        if self.kind == "person":
            gevent.sleep(random.uniform(0.1, 1) * slowest_s)

    def purchase_url(self, patient: bool) -> str | None:
        if crowd.sale["entry"] == "open":
            return f"{self.base}/purchases"
        if crowd.sale["entry"] != "queue":
            return self.call("POST", "/tickets").get("purchase_url")
        while time.time() < self.leaves_at:
            place = self.call("PUT", "/queue")
            if place.get("state") == "admitted":
                self.react(1)
                return place["purchase_url"]
            if place.get("state") == "sold_out" and not patient:
                break
            wait_s = place.get("poll_after_seconds", 1)
            wait_s = wait_s / 4 if self.kind == "script" else wait_s
            gevent.sleep(min(wait_s, self.leaves_at - time.time()))
        return None

    def buy(self, url: str, key: str) -> str | None:
        def click(sku: str) -> None:
            headers = {"Idempotency-Key": key}
            sent_at = time.monotonic()
            answer = self.call("POST", url, name="purchase", headers=headers, json={"sku": sku})
            crowd.time_step("accepted" if "order_id" in answer else "refused", sent_at)
            if "order_id" in answer:
                crowd.order_ids.setdefault(key, set()).add(answer["order_id"])

        clicks = 2 if random.random() < DOUBLE_CLICKERS else 1
        for sku in self.skus:
            gevent.joinall([gevent.spawn(click, sku) for _ in range(clicks)], raise_error=True)
            if key in crowd.order_ids:
                return min(crowd.order_ids[key])
        return None

    def finish(self, order_id: str, *, may_give_up: bool) -> None:
        accepted_at = time.monotonic()
        for _ in range(50):
            result = self.call("GET", f"/purchases/{order_id}", name="result")
            if result.get("state") != "queued":
                break
            gevent.sleep(0.2)
        crowd.time_step("stored", accepted_at)
        mood, path = random.random() if may_give_up else 1, f"/api/v1/orders/{order_id}"
        secret = os.environ.get("SECKILL_PAYMENT_SECRET")
        if result.get("state") != "ordered" or mood < ABANDONERS:
            return
        if mood < ABANDONERS + CANCELLERS:
            self.call("POST", f"{path}/cancel", name="cancel")
            return
        sent_at, order = time.monotonic(), self.call("GET", path, name="order")
        crowd.time_step("read", sent_at)
        if secret and "id" in order:
            body, headers = signed_callback(secret, payment_for(order))
            self.call("POST", "/api/v1/payments/callback", name="pay", headers=headers, data=body)

    def call(self, method: str, path: str, name: str = "", **request: Any) -> dict[str, Any]:
        """Repeats the very same request while its outcome is unknown."""
        url = path if path.startswith("/api/") else self.base + path
        request["headers"] = {"Authorization": f"Bearer {self.token}", **request.get("headers", {})}
        name = name or path.strip("/")
        for tried in range(MAX_RETRIES):
            with self.client.request(
                method, url, name=name, catch_response=True, **request
            ) as reply:
                status = reply.status_code
                answer = json.loads(reply.content or "{}") if 0 < status < 500 else {}
                if status in (0, 429) or status >= 500:
                    crowd.trouble[status] += 1
                if status in REFUSALS:
                    reply.success()
                if name == "purchase" or (method, name) == ("PUT", "entry"):
                    replayed = status == 202 and "idempotent-replayed" in (reply.headers or {})
                    word = answer.get("code") or ("replayed" if replayed else "accepted")
                    crowd.outcomes[f"{status} {word if answer else 'unknown'}"] += 1
            if answer or status == 204:
                break
            gevent.sleep(random.uniform(0, min(3, 0.2 * 2**tried)))
        return answer


@events.init_command_line_parser.add_listener
def add_options(parser: Any) -> None:
    parser.add_argument(
        "--sale", type=int, default=0, help="default: the newest that has not ended"
    )
    parser.add_argument("--summary-file", default="", help="keep the run's figures here, as JSON")
    parser.add_argument("--tokens-file", default="", help="one token for each buyer, one to a line")


@events.test_start.add_listener
def find_sale(environment: Any, **_: object) -> None:
    global crowd
    crowd = Crowd()
    if tokens_file := environment.parsed_options.tokens_file:
        crowd.tokens = Path(tokens_file).read_text().split()
    elif not os.environ.get("SECKILL_JWT_SECRET"):
        raise SystemExit("Set SECKILL_JWT_SECRET, so that the crowd can sign its tokens.")
    sales, sale_id = f"{environment.host.rstrip('/')}/api/v1/sales", environment.parsed_options.sale
    listed = [read(f"{sales}/{sale_id}")] if sale_id else read(sales).get("results", [])
    usable = [sale for sale in listed if sale.get("state", "ended") != "ended"]
    if not usable or usable[0]["entry"] == "captcha":
        raise SystemExit("Name a sale with --sale that has not ended and asks for no captcha.")
    crowd.sale = usable[0]
    starts_at, now = (
        datetime.fromisoformat(crowd.sale[name]) for name in ("starts_at", "server_time")
    )
    crowd.opens_at = time.time() + (starts_at - now).total_seconds()
    if draw_at := crowd.sale.get("draw_at"):
        crowd.draws_at = time.time() + (datetime.fromisoformat(draw_at) - now).total_seconds()
    if isinstance(environment.runner, LocalRunner):
        gevent.spawn(watch, environment)


def read(url: str) -> dict[str, Any]:
    try:
        with urlopen(url, timeout=10) as answer:
            return json.load(answer)
    except OSError as error:
        raise SystemExit(f"{url} could not be read: {error}") from error


def watch(environment: Any) -> None:
    """Keeps the summary current, and ends a headless run when its last buyer has left."""
    options = environment.parsed_options
    while True:
        due = time.time() + 0.25
        gevent.sleep(0.25)
        if due > crowd.opens_at:
            crowd.lag_ms = max(crowd.lag_ms, 1000 * (time.time() - due))
        finished = crowd.done >= environment.runner.target_user_count > 0
        if options.summary_file:
            write_summary(Path(options.summary_file), environment.stats)
        if finished:
            if options.headless:
                environment.runner.quit()
            return


def figures_of(step: str) -> dict[str, float]:
    waits = sorted(crowd.waits_ms[step])
    shares = {f"p{share}": waits[len(waits) * share // 100] for share in (50, 95, 99)}
    return {"count": len(waits), "most_per_s": max(crowd.by_second[step].values()), **shares}


def write_summary(path: Path, stats: Any) -> None:
    summary = {
        **{name: getattr(crowd, name) for name in ("done", "outcomes", "buyers", "wins", "demand")},
        "order_ids": [order_id for ids in crowd.order_ids.values() for order_id in ids],
        "keys_won": len(crowd.order_ids),
        "trouble": crowd.trouble,
        "steps": {step: figures_of(step) for step in crowd.waits_ms},
        "lag_ms": crowd.lag_ms,
        "failures": stats.total.num_failures,
        "latency_ms": {
            f"{entry.method} {entry.name}": [entry.num_requests]
            + [entry.get_response_time_percentile(share) for share in (0.5, 0.95, 0.99)]
            for entry in stats.entries.values()
        },
    }
    path.with_suffix(".new").write_text(json.dumps(summary))
    path.with_suffix(".new").replace(path)
