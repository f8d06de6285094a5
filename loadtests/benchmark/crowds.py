"""Seckill alone, under crowds of several shapes."""

import random
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from inventory.live.keys import sale_key
from loadtests.benchmark import contestants, requests
from loadtests.benchmark.committing import wait_until_stored
from loadtests.benchmark.figures import Figures
from loadtests.benchmark.head_to_head import PLENTY, accept
from loadtests.benchmark.wrk import GIVE_UP_S, Wrk, require
from loadtests.shop import audit, wait_for

CROWD = 100_000


def stampede(wrk: Wrk, figures: Figures, rounds: int) -> None:
    measure = "100,000 buyers for 1,000 units over 10,000 connections"
    with contestants.seckill(wrk.secret) as ours, ours.working():
        for _ in range(rounds):
            figures.add(
                "From a lone purchase to its order, ms", "Seckill", _time_lone_purchase(ours)
            )
            sale_id = ours.open_sale(1000)
            sent = wrk.buy(ours.url, sale_id, buyers=CROWD, seconds=GIVE_UP_S, connections=10_000)
            require(sent.statuses == {202: 1000, 409: CROWD - 1000} and not sent.dropped, str(sent))
            wait_until_stored(ours, sale_id, 1000)
            require(not audit(ours.stack, sale_id)["broken"], "The audit failed.")
            figures.add(f"{measure}, seconds", "Seckill", sent.seconds)


def _time_lone_purchase(ours: contestants.Seckill) -> float:
    sale_id = ours.open_sale(1)
    time.sleep(1)
    started = time.monotonic()
    ours.shop.buy(sale_id, "alone", "alone").raise_for_status()
    wait_for(lambda: ours.stored(sale_id), every=0.005)
    return (time.monotonic() - started) * 1000


def repeats(wrk: Wrk, figures: Figures, rounds: int) -> None:
    measure = "100,000 requests, 20% repeats: Redis calls of all processes"
    with contestants.seckill(wrk.secret) as ours, ours.working():
        for _ in range(rounds):
            sale_id = ours.open_sale(CROWD)
            before = ours.script_calls()
            wrk.send(ours.url, _with_repeats(wrk, sale_id), seconds=GIVE_UP_S).rate(202)
            wait_until_stored(ours, sale_id, CROWD * 4 // 5)
            figures.add(measure, "Seckill", ours.script_calls() - before)


def _with_repeats(wrk: Wrk, sale_id: int) -> Iterator[bytes]:
    """Every fifth request is one of the thousand before it."""
    dice, distinct = random.Random(1), list(requests.purchases(wrk.tokens(CROWD * 4 // 5), sale_id))
    for sent, request in enumerate(distinct, 1):
        yield request
        if sent % 4 == 0:
            yield distinct[dice.randrange(max(0, sent - 1000), sent)]


def expiry(wrk: Wrk, figures: Figures, rounds: int) -> None:
    with contestants.seckill(wrk.secret) as ours, ours.working():
        for _ in range(rounds):
            sale_id = ours.open_sale(CROWD)
            wrk.buy(ours.url, sale_id, buyers=CROWD, seconds=GIVE_UP_S).rate(202)
            wait_until_stored(ours, sale_id, CROWD)
            ours.postgres.execute(
                "UPDATE orders_order SET pay_by = now() WHERE sale_id = %s", [sale_id]
            )
            started = time.monotonic()
            wait_for(partial(_is_restocked, ours, sale_id), 600, every=0.2)
            seconds = time.monotonic() - started
            require(not audit(ours.stack, sale_id)["broken"], "The audit failed.")
            figures.add("100,000 orders expire together: seconds until on sale", "Seckill", seconds)


def _is_restocked(ours: contestants.Seckill, sale_id: int) -> bool:
    return ours.shop.sale(sale_id)["remaining"] == CROWD


def waiting_room(wrk: Wrk, figures: Figures, rounds: int) -> None:
    with contestants.seckill(wrk.secret) as ours:
        room = ours.open_sale(100, entry="queue", admit_per_second=1, starts_in_s=3600)
        before = ours.used_memory()
        path = f"/api/v1/sales/{room}/queue"
        joins = (requests.as_buyer(token, path, "PUT") for token in wrk.tokens(PLENTY))
        wrk.send(ours.url, joins, seconds=GIVE_UP_S).rate(200)
        require(ours.redis.zcard(sale_key(room, "line")) == PLENTY, "Not all of them have a place.")
        figures.add(
            "Redis bytes per waiting buyer", "Seckill", (ours.used_memory() - before) / PLENTY
        )
        start = {"starts_at": datetime.now(UTC).isoformat()}
        ours.shop.operate("PATCH", f"sales/{room}", start).raise_for_status()
        for _ in range(rounds):
            purchases = accept(wrk, ours).rate(202)
            polls = wrk.send(ours.url, (requests.as_buyer(token, path) for token in wrk.tokens()))
            measure = "Polls a second of 1,000,000 waiting buyers, to accepted purchases"
            figures.add(measure, "Seckill", polls.rate(200), beside=purchases)
