"""Buyers who write down every answer, and retry what stayed unknown."""

import contextlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import httpx

from loadtests.shop import Shop

THREADS = 12
THINK_S = 0.2
MAX_BUYERS_PER_THREAD = 1000
RETRY_FOR_S = 60


class Attempt(NamedTuple):
    at: float
    buyer: str
    key: str
    outcome: str  # won, refused or unknown
    detail: str  # The order ID, or the code.


class Crowd:
    def __init__(self, shop: Shop, sale_id: int, seed: int) -> None:
        self.history: list[Attempt] = []
        self._shop, self._sale_id, self._seed = shop, sale_id, seed
        self._stop = threading.Event()

    def __enter__(self) -> Self:
        self._pool = ThreadPoolExecutor(THREADS)
        self._threads = [self._pool.submit(self._send_buyers, number) for number in range(THREADS)]
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._pool.shutdown()
        for thread in self._threads:
            thread.result()

    def since(self, moment: float, outcome: str) -> list[Attempt]:
        return [seen for seen in self.history if seen.at >= moment and seen.outcome == outcome]

    def _send_buyers(self, thread: int) -> None:
        dice = random.Random(f"{self._seed}/{thread}")
        winners = []
        for number in range(MAX_BUYERS_PER_THREAD):
            if self._stop.wait(dice.uniform(0, THINK_S)):
                return
            buyer = f"buyer-{thread}-{number}"
            attempt = self._buy(buyer, f"{buyer}/1")
            if attempt.outcome == "won":
                winners.append(attempt)
            if winners:
                self._come_back(dice.choice(winners[-20:]), dice.random())

    def _come_back(self, win: Attempt, mood: float) -> None:
        if mood < 0.2:
            self._buy(win.buyer, win.key)
        elif mood < 0.35:
            self._buy(win.buyer, f"{win.buyer}/2")
        elif mood < 0.45:
            with contextlib.suppress(httpx.TransportError):
                self._shop.cancel(win.buyer, win.detail)

    def _buy(self, buyer: str, key: str) -> Attempt:
        deadline = time.monotonic() + RETRY_FOR_S
        while True:
            self.history.append(
                attempt := Attempt(time.monotonic(), buyer, key, *self._ask(buyer, key))
            )
            if attempt.outcome != "unknown" or time.monotonic() > deadline:
                return attempt
            time.sleep(0.25)

    def _ask(self, buyer: str, key: str) -> tuple[str, str]:
        try:
            response = self._shop.buy(self._sale_id, buyer, key)
        except httpx.TransportError as error:
            return "unknown", type(error).__name__
        if response.status_code == 202:
            return "won", response.json()["order_id"]
        return "unknown" if response.status_code == 503 else "refused", response.json()["code"]
