"""Seckill and its rivals take turns at the same load."""

import time
from typing import Any

from loadtests.benchmark import contestants
from loadtests.benchmark.contestants import Seckill, Textbook
from loadtests.benchmark.figures import Figures
from loadtests.benchmark.wrk import Wrk, require
from loadtests.shop import wait_for

SECONDS = 4
PLENTY = 1_000_000
ACCEPTED = "Purchases accepted a second, workers stopped"
SOLD_OUT = "Sold-out answers a second"
COMMITTED = "Orders committed a second, end to end"
P99 = "p99 of those purchases at 128 connections, ms"


def wait_until_stored(contestant: Seckill | Textbook, sale_id: int, accepted: int) -> None:
    wait_for(lambda: contestant.is_drained(sale_id), 900, every=0.05)
    wait_for(lambda: contestant.stored(sale_id) >= accepted, every=0.05)
    require(contestant.stored(sale_id) == accepted, f"Sale {sale_id} has more orders than 202s.")


def sell_and_store(wrk: Wrk, contestant: Seckill | Textbook, stock: int, **load: Any) -> float:
    """Orders a second, from the first request to the last commit."""
    sale_id = contestant.open_sale(stock)
    sent = wrk.send(contestant.url, sale_id, route=contestant.route, **load)
    answered_at = time.monotonic()
    sent.rate(202)
    wait_until_stored(contestant, sale_id, sent.answers)
    return sent.answers / (sent.seconds + time.monotonic() - answered_at)


def head_to_head(wrk: Wrk, figures: Figures, rounds: int) -> None:
    with contestants.seckill(wrk.secret) as ours, contestants.rivals(ours) as rivals:
        textbook, postgres, nginx_url = rivals
        field: dict[str, Seckill | Textbook]
        field = {"Textbook": textbook, "PostgreSQL alone": postgres, "Seckill": ours}
        sold_out = {name: rival.open_sale(1000) for name, rival in field.items()}
        backlog = []
        for name, rival in field.items():  # Also the warm-up.
            sent = wrk.send(rival.url, sold_out[name], route=rival.route, requests=2000)
            require(sent.statuses == {202: 1000, 409: 1000}, str(sent))
            backlog.append((rival, sold_out[name], 1000))
        for _ in range(rounds):
            for name, rival in field.items():
                sale_id = rival.open_sale(PLENTY)
                sent = wrk.send(rival.url, sale_id, route=rival.route, seconds=SECONDS)
                figures.add(ACCEPTED, name, sent.rate(202))
                figures.add(P99, name, sent.p99_ms)
                backlog.append((rival, sale_id, sent.answers))
            ceiling = wrk.send(nginx_url, 1, seconds=SECONDS).rate(202)
            figures.add(ACCEPTED, "nginx, fixed answer", ceiling)
            for name, rival in field.items():
                sent = wrk.send(rival.url, sold_out[name], route=rival.route, seconds=SECONDS)
                figures.add(SOLD_OUT, name, sent.rate(409))
            _count_sold_out_calls(wrk, figures, ours, sold_out["Seckill"])
        with ours.working(), textbook.working():
            for rival, sale_id, accepted in backlog:
                wait_until_stored(rival, sale_id, accepted)
            for _ in range(rounds):
                for name, rival in field.items():
                    figures.add(
                        COMMITTED, name, sell_and_store(wrk, rival, PLENTY, seconds=SECONDS)
                    )


def _count_sold_out_calls(wrk: Wrk, figures: Figures, ours: Seckill, sale_id: int) -> None:
    for connections, label in ((1, "1 connection"), (128, "128 connections")):
        before = ours.script_calls()
        sent = wrk.send(ours.url, sale_id, seconds=SECONDS, connections=connections)
        figures.add("Sold out: answers a second, by load", label, sent.rate(409))
        calls = (ours.script_calls() - before) / sent.seconds
        figures.add("Sold out: Redis calls a second, by load", label, calls)
