"""Each other step of a buyer's journey, alone, beside the peer's accepted purchases."""

import time
from functools import partial

import jwt

from loadtests.benchmark import contestants, requests
from loadtests.benchmark.committing import wait_until_stored
from loadtests.benchmark.contestants import Seckill
from loadtests.benchmark.figures import Figures
from loadtests.benchmark.head_to_head import beside_the_peer
from loadtests.benchmark.wrk import Wrk, require
from loadtests.shop import wait_for
from seckill.devstack.supervisor import Supervisor

STEPS = "Other steps a second"
WINNERS = 8000


def pages(wrk: Wrk, figures: Figures, rounds: int) -> None:
    def get(path: str) -> float:
        return wrk.send(
            ours.url, [requests.request("GET", path, requests.BROWSER)], again=True
        ).rate(200)

    with contestants.seckill(wrk.secret) as ours, contestants.peer(wrk) as peer:
        sale_id = max(ours.open_sale(100) for _ in range(20))
        page = f"/sales/{sale_id}/"
        paths = {
            "The sale page's HTML": page,
            "Its script": requests.files_of(ours.shop.get(page).text)[-1],
            "The list of 20 sales": "/api/v1/sales",
            "A sale's state": f"/api/v1/sales/{sale_id}",
        }
        for _ in range(rounds):
            runs = [(STEPS, name, partial(get, path)) for name, path in paths.items()]
            beside_the_peer(wrk, figures, peer, runs)


def orders(wrk: Wrk, figures: Figures, rounds: int) -> None:
    with (
        contestants.quick_shop(wrk) as shop_url,
        contestants.seckill(wrk.secret, SECKILL_WEBHOOK_URL=shop_url) as ours,
        contestants.peer(wrk) as peer,
        ours.working(webhooks=False),
    ):
        for _ in range(rounds):
            sale_id = ours.open_sale(WINNERS)
            wrk.buy(ours.url, sale_id, buyers=WINNERS, seconds=60).rate(202)
            wait_until_stored(ours, sale_id, WINNERS)
            found = ours.postgres.execute(
                "SELECT buyer, id::text FROM orders_order WHERE sale_id = %s", [sale_id]
            )
            order_ids = dict(found.fetchall())
            unpaid = list(order_ids.values())
            steps = {
                "`GET /orders?sale=`, with none": partial(_read_none, wrk, ours, sale_id),
                "`GET /orders/{id}`": partial(_read_own, wrk, ours, order_ids),
                "Payment callbacks, applied": partial(_pay, wrk, ours, unpaid[::2], 128),
                "The same, 1,024 connections": partial(_pay, wrk, ours, unpaid[1::2], 1024),
                "Webhooks, delivered": partial(_deliver, ours),
            }
            beside_the_peer(wrk, figures, peer, [(STEPS, *step) for step in steps.items()])


def _read_none(wrk: Wrk, ours: Seckill, sale_id: int) -> float:
    path, losers = f"/api/v1/orders?sale={sale_id}", wrk.tokens()[WINNERS:]
    return wrk.send(ours.url, (requests.as_buyer(token, path) for token in losers)).rate(200)


def _read_own(wrk: Wrk, ours: Seckill, order_ids: dict[str, str]) -> float:
    prepared = (
        requests.as_buyer(token, f"/api/v1/orders/{order_ids[_buyer_of(token)]}")
        for token in wrk.tokens(WINNERS)
    )
    return wrk.send(ours.url, prepared, again=True).rate(200)


def _buyer_of(token: str) -> str:
    return jwt.decode(token, options={"verify_signature": False})["sub"]


def _pay(wrk: Wrk, ours: Seckill, order_ids: list[str], connections: int) -> float:
    paid = "SELECT count(*) FROM orders_order WHERE status = 'paid'"
    secret, before = ours.stack.settings["SECKILL_PAYMENT_SECRET"], ours.count(paid)
    due = ({"id": each, "amount": "9.90", "currency": "CNY"} for each in order_ids)
    sent = wrk.send(
        ours.url, (requests.callback(secret, order) for order in due), connections=connections
    )
    require(ours.count(paid) - before == sent.answers, "Not every callback was applied.")
    return sent.rate(200)


def _deliver(ours: Seckill) -> float:
    """From the first delivery to the last, of what the other steps have left in the outbox."""
    delivered = partial(ours.count, "SELECT count(*) FROM orders_event WHERE state = 'delivered'")
    worker = [each for each in ours.stack.workers(1) if each.name == "webhooks"]
    earlier = delivered()
    with Supervisor(ours.stack.home.directory("logs"), worker, ours.stack.env):
        wait_for(lambda: delivered() > earlier, 120, every=0.1)
        before, started = delivered(), time.monotonic()
        wait_for(lambda: not ours.undelivered(), 300, every=0.2)
        return (delivered() - before) / (time.monotonic() - started)
