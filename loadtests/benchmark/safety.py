"""What the stronger promises cost, and how soon an emptied Redis sells again."""

import contextlib
import time

from inventory.live.keys import sale_key
from loadtests.benchmark import contestants
from loadtests.benchmark.figures import Figures
from loadtests.benchmark.head_to_head import PLENTY, SECONDS, wait_until_stored
from loadtests.benchmark.scale import copy_sale_row
from loadtests.benchmark.wrk import Wrk, require
from loadtests.shop import wait_for

SALES = 2000


def durability(wrk: Wrk, figures: Figures, rounds: int) -> None:
    with contextlib.ExitStack() as running:
        modes = {}
        for mode in ("redis", "postgres"):
            ours = running.enter_context(contestants.seckill(wrk.secret, SECKILL_DURABILITY=mode))
            running.enter_context(ours.working())
            modes[f"`{mode}`"] = ours
        for _ in range(rounds):
            for connections in (1, 128, 1024):
                load = f"{connections:,} at a time, workers running"
                for mode, ours in modes.items():
                    sale_id = ours.open_sale(PLENTY)
                    sent = wrk.send(ours.url, sale_id, seconds=SECONDS, connections=connections)
                    figures.add(f"202s a second, {load}", mode, sent.rate(202))
                    figures.add(f"p99 in ms, {load}", mode, sent.p99_ms)
                    wait_until_stored(ours, sale_id, sent.answers)


def emptied(wrk: Wrk, figures: Figures, rounds: int) -> None:
    def loaded() -> bool:
        return ours.redis.exists(*(sale_key(sale_id, "card") for sale_id in sales)) == len(sales)

    with contestants.seckill(wrk.secret) as ours, ours.working():
        sales = copy_sale_row(ours, ours.open_sale(100), SALES)
        wait_for(loaded, 300, every=0.5)
        for _ in range(rounds):
            started = time.monotonic()
            ours.redis.flushall()
            wait_for(loaded, 300, every=0.5)
            measure = (
                "Redis emptied with 2,000 live sales without orders: seconds until all are back"
            )
            figures.add(measure, "Seckill", time.monotonic() - started)
            require(ours.shop.sale(sales[0]).get("remaining") == 100, "A sale came back wrong.")
