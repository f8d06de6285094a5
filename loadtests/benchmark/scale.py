"""Whether anything gets slower or larger with more units, or with more sales."""

import contextlib
import itertools
import os
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from inventory.live.keys import sale_key
from loadtests.benchmark import contestants, requests
from loadtests.benchmark.committing import sell_and_store
from loadtests.benchmark.figures import Figures
from loadtests.benchmark.head_to_head import NGINX_ADDRESS, PLENTY, accept, behind_nginx
from loadtests.benchmark.wrk import ENOUGH, GIVE_UP_S, Wrk, require
from loadtests.shop import wait_for

LIVE_SALES = 200
FINISHED_SALES = 10_000
IDLE_S = 5
UNFINISHED = "SELECT count(*) FROM inventory_sale WHERE finished_at IS NULL"


def million(wrk: Wrk, figures: Figures, rounds: int) -> None:
    """One sale is sold once, and is then rebuilt in each round."""
    add = partial(figures.add, "A sale of 1,000,000 orders")
    with contestants.seckill(wrk.secret) as ours, ours.working():
        before = ours.used_memory()
        rate = sell_and_store(wrk, ours, PLENTY, buyers=PLENTY, seconds=GIVE_UP_S)
        add("Orders committed a second", rate)
        add("Redis bytes for each order", (ours.used_memory() - before) / PLENTY)
        add("Peak MB of the web process", peak_mb(ours.web_process().pid))
        _time_admin(add, ours)
        for cores in (os.sched_getaffinity(0), {*os.sched_getaffinity(0), wrk.core}):
            _move_servers_to(cores)
            for _ in range(rounds):
                time.sleep(IDLE_S)
                add(f"Seconds of 503 for a rebuild, cores: {len(cores)}", _time_rebuild(ours))


def _move_servers_to(cores: set[int]) -> None:
    for server in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
            for thread in server.threads():
                os.sched_setaffinity(thread.id, cores)


def _time_rebuild(ours: contestants.Seckill) -> float:
    sale_id, started = ours.count("SELECT max(id) FROM inventory_sale"), time.monotonic()
    ours.redis.hdel(sale_key(sale_id), "loaded")
    wait_for(lambda: ours.shop.buy(sale_id, "a", "k").status_code != 503, GIVE_UP_S, every=0.1)
    return time.monotonic() - started


def _time_admin(add: Callable[[str, float], None], ours: contestants.Seckill) -> None:
    shop, password = ours.shop, ours.stack.settings["ADMIN_PASSWORD"]
    token = shop.get("/admin/login/").cookies["csrftoken"]
    login = {"username": "admin", "password": password, "csrfmiddlewaretoken": token}
    shop.post("/admin/login/", data=login)
    sale_id = ours.count("SELECT max(id) FROM inventory_sale")
    for page, path in {
        "the list of orders": f"orders/order/?sale={sale_id}",
        "a search by buyer": "orders/order/?q=first",
        "one console poll": f"inventory/sale/{sale_id}/console/live",
    }.items():
        answers = [shop.get(f"/admin/{path}").raise_for_status() for _ in range(2)]
        add(f"Admin: ms for {page}", answers[1].elapsed.total_seconds() * 1000)


def peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def many_sales(wrk: Wrk, figures: Figures, rounds: int) -> None:
    """The sales all open together, as those of a campaign's slot do."""
    with (
        contestants.seckill(wrk.secret, SECKILL_TRUSTED_PROXIES=NGINX_ADDRESS) as ours,
        behind_nginx(wrk, ours, "edge") as edge,
    ):
        campaign, now = ours.shop.create_campaign(1), datetime.now(UTC)
        times: dict[str, Any] = {"starts_at": f"{now}", "ends_at": f"{now + timedelta(hours=2)}"}
        groups = {
            name: [ours.open_sale(50_000, campaign=its, **times) for _ in range(LIVE_SALES)]
            for name, its in (("separate sales", None), ("sales of a campaign", campaign))
        }
        ways = {"As deployed": edge, "Without nginx": ours.url}
        for _, (way, url) in itertools.product(range(rounds), ways.items()):
            before = accept(wrk, ours, url=url).rate(202)
            for name, sales in groups.items():
                rate = _spread(wrk, ours, sales, url)
                after = accept(wrk, ours, url=url).rate(202)
                measure = f"Purchases a second over 200 {name}, to one sale's"
                beside, before = (before + after) / 2, after
                figures.add(measure, way, rate, beside=beside)
        for action in ("pause", "resume") * rounds:
            answer = ours.shop.operate("POST", f"campaigns/{campaign}/{action}").raise_for_status()
            figures.add("Seconds for 200 sales", action, answer.elapsed.total_seconds())


def _spread(wrk: Wrk, ours: contestants.Seckill, sales: list[int], url: str) -> float:
    """Each run has new buyers, as one in a new sale has."""
    before = sum(map(ours.claims, sales))
    tokens = [requests.new_token(wrk.secret) for _ in range(ENOUGH)]
    sent = wrk.send(url, requests.purchases(tokens, *sales))
    require(sum(map(ours.claims, sales)) == before + sent.answers, "Claims are missing.")
    return sent.rate(202)


def finished_sales(wrk: Wrk, figures: Figures, rounds: int) -> None:
    with contestants.seckill(wrk.secret) as ours, ours.working() as workers:
        beat = psutil.Process(workers.pid("beat"))
        _measure_idle_beat(figures, beat, "No finished sale", rounds)
        _add_finished_sales(ours)
        _measure_idle_beat(figures, beat, "10,000 finished sales", rounds)


def copy_sale_row(ours: contestants.Seckill, original: int, count: int) -> list[int]:
    copies = ours.postgres.execute(
        """WITH sales AS (INSERT INTO inventory_sale SELECT copy.* FROM (
               SELECT to_jsonb(sale) || jsonb_build_object('id', nextval('inventory_sale_id_seq'))
               FROM inventory_sale AS sale, generate_series(1, %s) WHERE id = %s
           ) AS source(fields), jsonb_populate_record(NULL::inventory_sale, fields) AS copy
           RETURNING id)
           INSERT INTO inventory_variant
               (sale_id, number, position, sku, name, price, stock, sold, has_waiters, kept)
           SELECT sales.id, number, position, sku, name, price, stock, sold, has_waiters, kept
           FROM sales, inventory_variant WHERE sale_id = %s RETURNING sale_id""",
        (count, original, original),
    ).fetchall()
    sale_ids = [sale_id for (sale_id,) in copies]
    ours.postgres.execute(
        """INSERT INTO inventory_head (chain, number, links)
           SELECT unnest(%s::int[]), number, links FROM inventory_head WHERE chain = %s""",
        (sale_ids, original),
    )
    return sale_ids


def _add_finished_sales(ours: contestants.Seckill) -> None:
    """Copies of one real finished sale, in both stores: the API would take minutes."""
    first = ours.open_sale(100, starts_in_s=-3 * 3600)
    wait_for(lambda: ours.count(UNFINISHED) == 1, every=0.5)
    copies = copy_sale_row(ours, first, FINISHED_SALES - 1)
    with ours.redis.pipeline(transaction=False) as calls:
        for key in ours.redis.keys(sale_key(first, "*")):
            for sale_id in copies:
                calls.copy(key, sale_key(sale_id, key.decode().partition("}:")[2]))
        calls.execute()
    ours.postgres.execute("ANALYZE inventory_sale")


def _measure_idle_beat(figures: Figures, beat: psutil.Process, label: str, rounds: int) -> None:
    for _ in range(rounds):
        figures.add("The sweeps' share of a core, %", label, beat.cpu_percent(IDLE_S))
