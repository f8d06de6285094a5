"""From a purchase to its committed order, with the workers on the same core."""

import time
from contextlib import ExitStack
from typing import Any

from loadtests.benchmark import contestants, requests, skip_locked
from loadtests.benchmark.contestants import Seckill, SkipLocked, Textbook
from loadtests.benchmark.figures import Figures
from loadtests.benchmark.head_to_head import PLENTY
from loadtests.benchmark.wrk import ENOUGH, Wrk, require
from loadtests.shop import wait_for

COMMITTED = "Orders committed a second"
Contestant = Seckill | SkipLocked | Textbook


def wait_until_stored(contestant: Contestant, sale_id: int, accepted: int) -> None:
    wait_for(lambda: contestant.is_drained(sale_id), 900, every=0.05)
    wait_for(lambda: contestant.stored(sale_id) >= accepted, every=0.05)
    require(contestant.stored(sale_id) == accepted, f"Sale {sale_id} has more orders than 202s.")


def sell_and_store(
    wrk: Wrk, contestant: Contestant, stock: int, *, buyers: int = ENOUGH, **load: Any
) -> float:
    """Orders a second, from the first request to the last commit."""
    sale_id = contestant.open_sale(stock)
    prepared = requests.purchases(wrk.tokens(buyers), sale_id, route=contestant.route)
    sent = wrk.send(contestant.url, prepared, **load)
    answered_at = time.monotonic()
    sent.rate(202)
    wait_until_stored(contestant, sale_id, sent.answers)
    return sent.answers / (sent.seconds + time.monotonic() - answered_at)


def committed(wrk: Wrk, figures: Figures, rounds: int) -> None:
    """Seckill is compared with the best of the designs that need only PostgreSQL."""
    with (
        contestants.seckill(wrk.secret) as ours,
        contestants.baselines(ours) as (textbook, guarded),
        ExitStack() as running,
    ):
        ours.postgres.execute(skip_locked.SCHEMA)
        rivals: dict[str, Contestant] = {"One guarded row, in DRF": guarded}
        for server in contestants.ASGI_SERVERS:
            rival = running.enter_context(contestants.skip_locked(ours, server))
            rivals[f"SKIP LOCKED on {server}"] = rival
        running.enter_context(ours.working())
        running.enter_context(textbook.working())
        for each in (textbook, *rivals.values()):  # This waits for its worker, or its pool.
            sell_and_store(wrk, each, ENOUGH, buyers=20)
        for _ in range(rounds):
            rates = {name: sell_and_store(wrk, each, ENOUGH) for name, each in rivals.items()}
            best = max(rates.values())
            figures.add(COMMITTED, "Seckill", sell_and_store(wrk, ours, PLENTY), beside=best)
            for name, rate in rates.items():
                figures.add(COMMITTED, name, rate)
            rate = sell_and_store(wrk, textbook, PLENTY, seconds=1)
            figures.add(COMMITTED, "Textbook", rate, beside=best)
