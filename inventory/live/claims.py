"""The stream of claims: purchases that Redis accepted and PostgreSQL has yet to store."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from inventory.live.keys import SaleScript, sale_client, sale_key
from inventory.live.sold_out import key_digest
from inventory.live.traffic import HISTORY_SECONDS

T = TypeVar("T")

BATCH = 1000
_READ = SaleScript("read_claims")
_ACK = SaleScript("ack_claims")


class Claim(NamedTuple):
    stream_id: str
    order_id: int
    buyer: str
    key: str
    quantity: int


class Verdict(NamedTuple):
    """What became of a claim, in the order of ack_claims.lua's arguments."""

    stream_id: str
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


def parse_claims(items: list[Any]) -> list[Claim]:
    return [_parse(stream_id, fields[1::2]) for stream_id, fields in items]


def _parse(stream_id: bytes, values: list[bytes]) -> Claim:
    try:
        order_id, buyer, key, quantity = values
        return Claim(stream_id.decode(), int(order_id), buyer.decode(), key.decode(), int(quantity))
    except ValueError:
        # PostgreSQL refuses an order of nothing, so a mangled claim leaves like any unstorable one.
        return Claim(stream_id.decode(), 0, "", "", 0)


def read_head(sale_id: int) -> list[Claim]:
    return parse_claims(_READ(sale_id, count=BATCH))


def read_all(sale_id: int, *, after: str = "0") -> Iterator[list[Claim]]:
    client, stream = sale_client(sale_id), sale_key(sale_id, "claims")
    while True:
        items: Any = client.xrange(stream, f"({after}", count=BATCH)
        batch = [_parse(stream_id, list(fields.values())) for stream_id, fields in items]
        if batch:
            yield batch
        if len(batch) < BATCH:
            return
        after = batch[-1].stream_id


def ack(sale_id: int, verdicts: list[Verdict]) -> None:
    if verdicts:
        _ACK(sale_id, verdicts=verdicts, history_seconds=HISTORY_SECONDS)


def discard(sale_id: int, claims: list[Claim]) -> None:
    """Delete claims without counting them, for a load that is about to count everything."""
    if claims:
        sale_client(sale_id).xdel(
            sale_key(sale_id, "claims"), *(claim.stream_id for claim in claims)
        )
