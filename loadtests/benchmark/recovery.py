"""How soon an emptied Redis sells again."""

import time

from inventory.live.keys import sale_key
from loadtests.benchmark import contestants
from loadtests.benchmark.figures import Figures
from loadtests.benchmark.scale import copy_sale_row
from loadtests.benchmark.wrk import Wrk, require
from loadtests.shop import wait_for

SALES = 2000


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
