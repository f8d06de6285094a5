"""Buyers who join a waiting list, one after another, and then go away."""

import contextlib
import itertools
import random
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import httpx

from loadtests.shop import Shop

EVERY_S = 0.3


class Joined(NamedTuple):
    id: str
    sku: str


@contextlib.contextmanager
def entrants(shop: Shop, sale_id: int, seed: int, skus: Sequence[str]) -> Iterator[list[Joined]]:
    """Yields the entries that were answered 200, in the order of those answers."""
    joined: list[Joined] = []
    stop, dice = threading.Event(), random.Random(seed)

    def join() -> None:
        for number in itertools.count():
            if stop.wait(EVERY_S):
                return
            with contextlib.suppress(httpx.TransportError):
                sku = dice.choice(skus)
                if (answer := shop.entry("PUT", sale_id, f"entrant-{number}", sku=sku)).is_success:
                    joined.append(Joined(answer.json()["id"], sku))

    thread = threading.Thread(target=join)
    thread.start()
    try:
        yield joined
    finally:
        stop.set()
        thread.join()
