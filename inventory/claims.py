"""The stream of claims: purchases that Redis accepted and PostgreSQL has yet to store."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from inventory.bloom import key_digest
from inventory.store.scripts import SaleScript, sale_client, sale_key
from inventory.traffic import RING_SECONDS

T = TypeVar("T")

BATCH = 1000
_TAKE = SaleScript("take")
_FINISH = SaleScript("finish")


class Claim(NamedTuple):
    entry: str
    order_id: int
    buyer: str
    key: str
    quantity: int


class Verdict(NamedTuple):
    """What became of a claim, in the order of finish.lua's arguments."""

    entry: str
    order_id: str
    buyer: str
    quantity: int
    state: str
    has_row: bool = True
    field: str = ""
    first: str = ""


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, BATCH)):
        yield batch


def key_field(buyer: str, key: str) -> str:
    """The name of a buyer's idempotency key in the sale's `keys` hash."""
    return key_digest(key).hex() + buyer


def parse_claims(entries: list[Any]) -> list[Claim]:
    return [_parse(entry, fields[1::2]) for entry, fields in entries]


def _parse(entry: bytes, values: list[bytes]) -> Claim:
    try:
        order_id, buyer, key, quantity = values
        return Claim(entry.decode(), int(order_id), buyer.decode(), key.decode(), int(quantity))
    except ValueError:
        # PostgreSQL refuses an order of nothing, so a mangled entry leaves like any unstorable one.
        return Claim(entry.decode(), 0, "", "", 0)


def read_head(sale_id: int) -> list[Claim]:
    return parse_claims(_TAKE(sale_id, count=BATCH))


def read_all(sale_id: int, *, after: str = "0") -> Iterator[list[Claim]]:
    client, stream = sale_client(sale_id), sale_key(sale_id, "claims")
    while True:
        entries: Any = client.xrange(stream, f"({after}", count=BATCH)
        batch = [_parse(entry, list(fields.values())) for entry, fields in entries]
        if batch:
            yield batch
        if len(batch) < BATCH:
            return
        after = batch[-1].entry


def finish(sale_id: int, verdicts: list[Verdict]) -> None:
    if verdicts:
        _FINISH(sale_id, verdicts=verdicts, ring_seconds=RING_SECONDS)


def discard(sale_id: int, claims: list[Claim]) -> None:
    """Delete entries without counting them, for a load that is about to count everything."""
    if claims:
        sale_client(sale_id).xdel(sale_key(sale_id, "claims"), *(claim.entry for claim in claims))
