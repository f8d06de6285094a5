"""Raffles, waiting lists, and a waiting room in which one buyer wants a rare size."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

from loadtests.benchmark import contestants, requests
from loadtests.benchmark.contestants import Seckill
from loadtests.benchmark.figures import Figures
from loadtests.benchmark.head_to_head import beside_the_peer
from loadtests.benchmark.scale import peak_mb
from loadtests.benchmark.wrk import GIVE_UP_S, Wrk, require
from loadtests.shop import FILL_RAFFLE, audit, wait_for

ENTRIES, UNITS = 1_000_000, 10_000
STORED = "SELECT count(*) FROM orders_entry WHERE sale_id = %s"
# These waiters' limit is used up. Nothing has told them, as in a sale from an earlier release.
_FILL_WITH_HOPELESS = """
    WITH made AS (
        INSERT INTO orders_entry (public_id, sale_id, buyer, number, variant, quantity, reference,
                                  requirement, state, rank, created_at)
        SELECT gen_random_uuid(), %s, gen_random_uuid(), 1, 0, 1, '', '', 'waiting', rank, now()
        FROM generate_series(1, %s) AS rank RETURNING sale_id, buyer)
    INSERT INTO orders_holding (sale_id, buyer, units, max_units) SELECT *, 1, 1 FROM made"""
DRAW = "1,000,000 entries for 10,000 units"


def entries(wrk: Wrk, figures: Figures, rounds: int) -> None:
    with contestants.seckill(wrk.secret) as ours, contestants.peer(wrk) as peer, ours.working():
        for _ in range(rounds):
            raffle, measure = _open_raffle(ours), "Entries a second"
            steps = {"Committed": _enter, "Read by their buyers": _read}
            runs = [
                (measure, name, partial(step, wrk, ours, raffle)) for name, step in steps.items()
            ]
            beside_the_peer(wrk, figures, peer, runs)
            figures.add(
                "Seconds from a cancellation to its waiter's order", "Seckill", _pass_on(ours)
            )
            figures.add(
                "The same, behind 100,000 who can no longer win", "Seckill", _pass_on(ours, 100_000)
            )
            figures.add(
                "Seconds until the only XS is sold, behind 31 who want M", "Seckill", _sell_xs(ours)
            )


def draw(wrk: Wrk, figures: Figures, rounds: int) -> None:
    for _ in range(rounds):
        with contestants.seckill(wrk.secret) as ours, ours.working() as workers:
            raffle, other = _open_raffle(ours), ours.open_sale(UNITS)
            ours.postgres.execute(FILL_RAFFLE, [raffle, ENTRIES])
            ours.postgres.execute("VACUUM ANALYZE orders_entry")  # Entries come over hours.
            before, started = peak_mb(workers.pid("beat")), time.monotonic()
            waits: list[float] = []
            ours.postgres.execute(
                "UPDATE inventory_sale SET draw_at = now() WHERE id = %s", [raffle]
            )
            while ours.stored(raffle) < UNITS:
                require(time.monotonic() - started < GIVE_UP_S, "The draw did not end.")
                waits.append(_buy_alone(ours, other, f"buyer-{len(waits)}"))
                time.sleep(0.3)
            figures.add(DRAW, "Seconds until all are placed", time.monotonic() - started)
            figures.add(
                DRAW, "MB by which beat's peak memory grew", peak_mb(workers.pid("beat")) - before
            )
            figures.add(DRAW, "Longest wait for another sale's order, ms", 1000 * max(waits))
            require(not audit(ours.stack, raffle)["broken"], "The audit failed.")


def _open_raffle(ours: Seckill) -> int:
    draw_at = datetime.now(UTC) + timedelta(hours=1)
    return ours.open_sale(UNITS, entry="raffle", draw_at=draw_at.isoformat())


def _enter(wrk: Wrk, ours: Seckill, raffle: int) -> float:
    path = f"/api/v1/sales/{raffle}/entry"
    sent = wrk.send(ours.url, (requests.as_buyer(token, path, "PUT") for token in wrk.tokens()))
    require(ours.count(STORED, raffle) == sent.answers, "The 200s and the stored entries differ.")
    return sent.rate(200)


def _read(wrk: Wrk, ours: Seckill, raffle: int) -> float:
    """They are read after the draw, when each has a position."""
    ours.shop.operate("PATCH", f"sales/{raffle}", {"draw_at": datetime.now(UTC).isoformat()})
    entered, path = ours.count(STORED, raffle), f"/api/v1/sales/{raffle}/entry"
    wait_for(lambda: ours.stored(raffle) == min(entered, UNITS), 60, every=0.2)
    # The last few tokens may not have been sent when the time was up.
    prepared = (requests.as_buyer(token, path) for token in wrk.tokens(entered - 256))
    return wrk.send(ours.url, prepared, again=True).rate(200)


def _buy_alone(ours: Seckill, sale_id: int, buyer: str) -> float:
    started = time.monotonic()
    order_id = ours.shop.buy(sale_id, buyer, buyer).raise_for_status().json()["order_id"]
    wait_for(lambda: ours.shop.order(buyer, order_id).is_success, every=0.05)
    return time.monotonic() - started


def _pass_on(ours: Seckill, hopeless: int = 0) -> float:
    sale_id = ours.open_sale(1, waiting_list=True)
    _buy_alone(ours, sale_id, "first")
    ours.postgres.execute(_FILL_WITH_HOPELESS, [sale_id, hopeless])
    ours.shop.entry("PUT", sale_id, "waiter").raise_for_status()
    order_id, started = ours.shop.orders(sale_id)[0]["id"], time.monotonic()
    ours.shop.cancel("first", order_id).raise_for_status()
    wait_for(lambda: ours.shop.entry("GET", sale_id, "waiter").json()["order_id"], every=0.1)
    return time.monotonic() - started


def _sell_xs(ours: Seckill) -> float:
    """All keep asking as they are told, and buy when their turn comes."""
    sale_id = ours.open_sale({"M": 3, "XS": 1}, entry="queue")
    path, wishes = (
        f"/api/v1/sales/{sale_id}/queue",
        {f"m{n}": "M" for n in range(34)} | {"xs": "XS"},
    )

    def ask(buyer: str) -> dict:
        return ours.shop.put(
            path, json={"sku": wishes[buyer]}, headers=ours.shop.as_buyer(buyer)
        ).json()

    def wait_and_buy(buyer: str) -> None:
        while not sold and time.monotonic() < started + 300:
            if url := (place := ask(buyer)).get("purchase_url"):
                ours.shop.buy(sale_id, buyer, buyer, url=url, sku=wishes[buyer]).raise_for_status()
                sold.extend([time.monotonic() - started] if buyer == "xs" else [])
                return
            time.sleep(place["poll_after_seconds"])

    sold: list[float] = []
    started = time.monotonic()
    for buyer in wishes:
        ask(buyer)
    with ThreadPoolExecutor(len(wishes)) as buyers:
        list(buyers.map(wait_and_buy, wishes))
    require(sold, "The XS was not sold.")
    return sold[0]
