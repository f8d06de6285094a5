"""The stream of claims: purchases that Redis accepted and PostgreSQL has yet to store."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from inventory.common.idempotency import MAX_KEY_LENGTH
from inventory.common.ids import MAX_ID
from inventory.live.flags import key_digest
from inventory.live.keys import SaleScript, sale_client, sale_key
from inventory.live.traffic import HISTORY_SECONDS
from inventory.models import MAX_BUYER_LENGTH, MAX_NAME_LENGTH, MAX_QUANTITY, MAX_VARIANTS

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
    variant: int
    reference: str
    raw: tuple[bytes, ...]  # Its names and values, as Redis has them.

    @property
    def is_malformed(self) -> bool:
        """Then it has only `stream_id` and `raw`."""
        return not self.order_id


class Verdict(NamedTuple):
    """What became of a claim, in the order of ack_claims.lua's arguments."""

    stream_id: str
    order_id: str
    buyer: str
    quantity: int
    variant: int
    state: str
    has_row: bool = True
    first: tuple[object, ...] = ()


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, BATCH)):
        yield batch


def key_field(buyer: str, key: str) -> str:
    """The name of a buyer's idempotency key in the sale's `keys` hash."""
    return key_digest(key).hex() + buyer


def parse_claims(items: list[Any]) -> list[Claim]:
    return [_parse(stream_id.decode(), tuple(fields)) for stream_id, fields in items]


def _parse(stream_id: str, raw: tuple[bytes, ...]) -> Claim:
    with contextlib.suppress(ValueError):
        order_id, buyer, key, quantity = raw[1::2]
        # Release 0.1's worker deletes a claim of more than four fields. So the last one's name
        # carries the rest: "quantity", or "quantity VARIANT REFERENCE".
        variant, _, reference = raw[6].decode().partition(" ")[2].partition(" ")
        who = (int(order_id), buyer.decode(), key.decode())
        claim = Claim(stream_id, *who, int(quantity), int(variant or 0), reference, raw)
        if b"%d" % claim.order_id == order_id and _is_storable(claim):
            return claim
    return Claim(stream_id, 0, "", "", 0, 0, "", raw)


def _is_storable(claim: Claim) -> bool:
    return (
        0 < claim.order_id <= MAX_ID
        and 0 < claim.quantity <= MAX_QUANTITY
        and 0 < len(claim.buyer) <= MAX_BUYER_LENGTH
        and len(claim.key) <= MAX_KEY_LENGTH
        and 0 <= claim.variant < MAX_VARIANTS
        and len(claim.reference) <= MAX_NAME_LENGTH
        and "\0" not in claim.buyer + claim.key + claim.reference
    )


def read_head(sale_id: int) -> list[Claim]:
    return parse_claims(_READ(sale_id, count=BATCH))


def read_all(sale_id: int, *, after: str = "0") -> Iterator[list[Claim]]:
    client, stream = sale_client(sale_id), sale_key(sale_id, "claims")
    while True:
        items: Any = client.xrange(stream, f"({after}", count=BATCH)
        batch = parse_claims([(id_, itertools.chain(*fields.items())) for id_, fields in items])
        if batch:
            yield batch
        if len(batch) < BATCH:
            return
        after = batch[-1].stream_id


def ack(sale_id: int, verdicts: list[Verdict]) -> None:
    if verdicts:
        _ACK(sale_id, verdicts=verdicts, history_seconds=HISTORY_SECONDS)
