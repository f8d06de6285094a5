import asyncio
import os
import signal

import pytest

from inventory.problems import Problem
from inventory.store import lane as lane_module
from inventory.store.lane import Lane, Operation
from inventory.store.link import Link
from inventory.store.scripts import SaleMissing, SaleScript
from loadtests import redis_groups
from tests.support import win


class Results(Operation):
    script = SaleScript("result")


RESULTS = Results()


def on_lane(url, scenario):
    async def run():
        lane = Lane(url, lambda batch: batch.fail())
        try:
            return await scenario(lane)
        finally:
            await lane.close()

    return asyncio.run(run())


def test_waiting_requests_of_several_sales_share_one_round_trip(shop, settings, monkeypatch):
    sales = [shop.create_sale(1) for _ in range(2)]
    orders = [win(shop, sale, f"buyer-{sale}") for sale in sales]
    trips, exchange = [], Link.exchange

    async def scenario(lane):
        await lane.submit(RESULTS, sales[0], "0")
        monkeypatch.setattr(
            lane.link, "exchange", lambda c: trips.append(len(c)) or exchange(lane.link, c)
        )
        futures = [lane.submit(RESULTS, sales[n % 2], orders[n % 2]) for n in range(600)]
        futures[0].cancel()
        return await asyncio.gather(*futures[1:])

    answers = on_lane(settings.REDIS.text, scenario)
    assert answers == [b"queued buyer-%d" % sales[n % 2] for n in range(1, 600)]
    assert trips == [4]  # Two batches for each sale.


def test_a_full_lane_refuses_at_once(settings, monkeypatch):
    monkeypatch.setattr(lane_module, "MAX_WAITING", 3)

    async def scenario(lane):
        waiting = [lane.submit(RESULTS, 0, "1") for _ in range(3)]
        with pytest.raises(Problem, match="unknown"):
            lane.submit(RESULTS, 0, "1")
        return await asyncio.gather(*waiting, return_exceptions=True)

    assert [type(error) for error in on_lane(settings.REDIS.text, scenario)] == [SaleMissing] * 3


def test_flushed_scripts_and_closed_connections_cost_no_buyer_an_answer(shop, redis):
    sale = shop.create_sale(3)
    win(shop, sale, "a")
    redis.script_flush()
    win(shop, sale, "b")
    redis.client_kill_filter(_type="normal")
    assert shop.get("/healthz").is_success
    win(shop, sale, "c")


def test_a_hung_redis_opens_the_breaker_until_it_answers_again():
    async def scenario(lane):
        os.kill(group.pid(port), signal.SIGSTOP)
        try:
            with pytest.raises(Problem):
                await lane.submit(RESULTS, 0, "1")
            with pytest.raises(Problem):
                lane.submit(RESULTS, 0, "1")  # Not awaited: it is refused without any waiting.
        finally:
            os.kill(group.pid(port), signal.SIGCONT)
        async with asyncio.timeout(10):
            while lane.link.broken:
                await asyncio.sleep(0.02)
        with pytest.raises(SaleMissing):
            await lane.submit(RESULTS, 0, "1")

    with redis_groups.servers() as group:
        (port,) = group.start([])
        on_lane(group.url(port), scenario)
