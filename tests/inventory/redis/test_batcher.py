import asyncio
import os
import signal
from types import SimpleNamespace

import pytest

from inventory.common.errors import Problem
from inventory.journal.pusher import Pusher
from inventory.live import SaleMissing
from inventory.live.keys import SaleOperation, SaleScript
from inventory.live.reserve import Attempt, Reservations, Wanted
from inventory.redis import batcher as batcher_module
from inventory.redis.batcher import Batcher
from inventory.redis.connection import Connection
from inventory.redis.url import RedisUrl
from loadtests import redis_groups
from tests.support import win


class Results(SaleOperation):
    script = SaleScript("result")

    def answers(self, sale_id, reply, call):
        return reply[0]


RESULTS, ANYTHING = Results(), {"buyer": "nobody", "order_id": "0"}


def with_batcher(scenario):
    async def run():
        batcher = Batcher()
        try:
            return await scenario(batcher)
        finally:
            await batcher.close()

    return asyncio.run(run())


def on_exchange(monkeypatch, after):
    """Calls `after(commands)` when a round trip of this thread's event loop has ended."""
    exchange, loop = Connection.exchange, asyncio.get_running_loop()

    async def watched(connection, commands):
        replies = await exchange(connection, commands)
        if asyncio.get_running_loop() is loop:
            after(commands)
        return replies

    monkeypatch.setattr(Connection, "exchange", watched)


def test_waiting_requests_of_several_sales_share_one_round_trip(shop, monkeypatch):
    sales = [shop.create_sale(1) for _ in range(2)]
    orders, trips = [{"buyer": "a", "order_id": win(shop, sales[1], "a")}] * 2, []

    async def scenario(batcher):
        await batcher.submit(RESULTS, sales[0], ANYTHING)
        on_exchange(monkeypatch, trips.append)
        futures = [batcher.submit(RESULTS, sales[n % 2], orders[n % 2]) for n in range(600)]
        futures[0].cancel()
        return await asyncio.gather(*futures[1:])

    assert with_batcher(scenario) == [n % 2 for n in range(1, 600)]
    assert list(map(len, trips)) == [4]  # Two batches for each sale.


def test_a_lease_is_timed_from_before_the_call_however_late_its_reply(shop, monkeypatch):
    sale, now = shop.create_sale(1), [100.0]
    win(shop, sale, "a")
    ids = SimpleNamespace(take=lambda count: list(range(count)))

    async def scenario(batcher):
        monkeypatch.setattr(batcher_module, "time", SimpleNamespace(monotonic=lambda: now[-1]))
        on_exchange(monkeypatch, lambda commands: now.append(now[-1] + 0.3))
        pusher = Pusher()
        decided = asyncio.Queue()
        reservations = Reservations(batcher, pusher, lambda *sale_ids: None, ids)
        reservations.on_decided = lambda *batch: decided.put_nowait(batch[1])
        reservations.reserve([Attempt(sale, "b", "k", bytes(8), "", "good", Wanted())])
        assert [each.code for each in await decided.get()] == ["sold_out"]
        await pusher.close()
        return reservations.flags

    flags = with_batcher(scenario)
    assert now == [100.0, 100.3]
    assert flags.live(sale, "", 100.499)
    assert not flags.live(sale, "", 100.5)


def test_a_full_queue_refuses_at_once(monkeypatch):
    monkeypatch.setattr(batcher_module, "MAX_WAITING", 3)

    async def scenario(batcher):
        waiting = [batcher.submit(RESULTS, 0, ANYTHING) for _ in range(3)]
        with pytest.raises(Problem, match="unknown"):
            batcher.submit(RESULTS, 0, ANYTHING)
        return await asyncio.gather(*waiting, return_exceptions=True)

    assert [type(error) for error in with_batcher(scenario)] == [SaleMissing] * 3


def test_flushed_scripts_and_closed_connections_cost_no_buyer_an_answer(shop, redis):
    sale = shop.create_sale(3)
    win(shop, sale, "a")
    redis.script_flush()
    win(shop, sale, "b")
    redis.client_kill_filter(_type="normal")
    assert shop.get("/healthz").is_success
    win(shop, sale, "c")


def test_a_hung_redis_opens_the_breaker_until_it_answers_again(settings):
    async def scenario(batcher):
        os.kill(group.pid(port), signal.SIGSTOP)
        try:
            with pytest.raises(Problem):
                await batcher.submit(RESULTS, 0, ANYTHING)
            with pytest.raises(Problem):
                batcher.submit(
                    RESULTS, 0, ANYTHING
                )  # Not awaited: it is refused without any waiting.
        finally:
            os.kill(group.pid(port), signal.SIGCONT)
        async with asyncio.timeout(10):
            while True:
                try:
                    await batcher.submit(RESULTS, 0, ANYTHING)
                except Problem:
                    await asyncio.sleep(0.02)

    with redis_groups.servers() as group:
        settings.REDIS = RedisUrl.parse(group.url(port := group.start([])[0]))
        with pytest.raises(SaleMissing):  # Which only Redis can say.
            with_batcher(scenario)


def test_a_batch_that_overfills_the_queue_is_refused_only_in_part(shop, monkeypatch):
    sale = shop.create_sale(9)
    monkeypatch.setattr(batcher_module, "MAX_WAITING", 2)
    ids = SimpleNamespace(take=lambda count: list(range(1, count + 1)))

    async def scenario(batcher):
        pusher, decided = Pusher(), asyncio.Queue()
        reservations = Reservations(batcher, pusher, lambda *sale_ids: None, ids)
        reservations.on_decided = lambda *batch: decided.put_nowait(list(zip(*batch, strict=True)))
        attempts = [Attempt(sale, buyer, "k", bytes(8), "", "good", Wanted()) for buyer in "abc"]
        reservations.reserve(attempts)
        found = await decided.get() + await decided.get()
        await pusher.close()
        return {each.buyer: getattr(decision, "code", decision) for each, decision in found}

    assert with_batcher(scenario) == {"a": 1, "b": 2, "c": "unavailable"}


def test_requests_that_keep_coming_share_a_round_trip(monkeypatch):
    trips = []

    async def scenario(batcher):
        on_exchange(monkeypatch, trips.append)
        waiting = []
        for _ in range(5):
            waiting.append(batcher.submit(RESULTS, 0, ANYTHING))
            await asyncio.sleep(0)
        await asyncio.gather(*waiting, return_exceptions=True)

    with_batcher(scenario)
    assert len([trip for trip in trips if trip[0][0] == "EVALSHA"]) == 1
