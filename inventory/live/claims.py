"""The claims of a sale: purchases that Redis has accepted and PostgreSQL has yet to store.

They are queued in a stream, with one entry for each batch. An entry has the batch's requests as the
gate packed them, and the verdict that reserve.lua gave each. The reader skips fields that it does
not know, so a later version may add some. What it cannot read, it hands on as text, to be kept for
review.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from inventory.live.filters import key_digest
from inventory.live.keys import SaleScript, sale_client, sale_key
from inventory.live.traffic import HISTORY_SECONDS
from inventory.purchases import Purchase

PAGE_BYTES = 100_000  # One transaction settles this much of the stream: about 1,000 claims.
WON = ord("W")
REJECTED = "rejected"
_ENTRIES_PER_READ = 100
_READ = SaleScript("read_claims", "batches")
_ACK = SaleScript("ack_claims", "batches", "chart", "counts", "records")


class Kind(msgspec.Struct):
    quantity: int
    reference: str


class Packed(msgspec.Struct):
    """A batch's requests, in columns. Each of `kinds` is the number of one of `wanted`, from 1."""

    version: Literal[1]
    order_ids: Sequence[int]
    buyers: Sequence[str]
    keys: Sequence[str]
    kinds: Sequence[int]
    wanted: Sequence[Kind]


_unpack = msgspec.msgpack.Decoder(Packed).decode


class Claim(Purchase, frozen=True):
    stream_id: str  # The ID of its batch.


class Batch(NamedTuple):
    stream_id: str
    fingerprint: str  # It tells the batch from another that got the same ID after a failover.
    claims: list[Claim]
    unreadable: list[str]  # The whole entry, or those of its claims that cannot be stored.


class Failure(NamedTuple):
    code: str
    first: Purchase | None = None  # For a duplicate, the order that its key had made before.


def read_head(sale_id: int) -> tuple[list[Batch], bool]:
    """The oldest batches, and whether those are all."""
    entries, is_all = _READ(sale_id, most_bytes=PAGE_BYTES)
    return parse_batches(entries), bool(is_all)


def read_all(sale_id: int, *, after: str = "0") -> Iterator[list[Batch]]:
    client: Any = sale_client(sale_id)
    stream = sale_key(sale_id, "batches")
    while entries := client.xrange(stream, f"({after}", count=_ENTRIES_PER_READ):
        yield [_parse(stream_id.decode(), fields) for stream_id, fields in entries]
        after = entries[-1][0].decode()
        if len(entries) < _ENTRIES_PER_READ:
            return


def claims_in(batches: Iterable[Batch]) -> list[Claim]:
    return [claim for batch in batches for claim in batch.claims]


def parse_batches(entries: list[Any]) -> list[Batch]:
    """For entries as a script returns them, with each field's name before its value."""
    return [
        _parse(stream_id.decode(), dict(zip(flat[::2], flat[1::2], strict=True)))
        for stream_id, flat in entries
    ]


def _parse(stream_id: str, fields: dict[bytes, bytes]) -> Batch:
    fingerprint = hashlib.sha1(next(iter(fields.values())), usedforsecurity=False).hexdigest()
    batch = Batch(stream_id, fingerprint, [], [])
    try:
        winners = list(_winners(stream_id, fields))
    except (KeyError, IndexError, ValueError):
        return batch._replace(unreadable=[repr(fields)])
    for claim in winners:
        if claim.is_storable():
            batch.claims.append(claim)
        else:
            batch.unreadable.append(repr(claim))
    return batch


def _winners(stream_id: str, fields: dict[bytes, bytes]) -> Iterator[Claim]:
    packed, variants = _unpack(fields[b"requests"]), list(map(int, fields[b"variants"].split()))
    columns = fields[b"verdicts"], packed.order_ids, packed.buyers, packed.keys, packed.kinds
    for verdict, order_id, buyer, key, number in zip(*columns, strict=True):
        if verdict == WON:
            kind, variant = packed.wanted[number - 1], variants[number - 1]
            yield Claim(order_id, buyer, key, kind.quantity, variant, kind.reference, stream_id)


class _Ack(msgspec.Struct):
    stream_id: str
    fingerprint: str
    claims: int
    units: dict[int, int]  # The units of its claims, by variant.
    failures: list[dict[str, object]]
    is_unreadable: bool


def ack(sale_id: int, batches: list[Batch], failures: Mapping[Claim, Failure]) -> None:
    """Tells Redis that PostgreSQL has committed these batches. The other claims are orders."""
    if batches:
        acks = [_ack_of(batch, failures) for batch in batches]
        _ACK(sale_id, batches=acks, history_seconds=HISTORY_SECONDS)


def _ack_of(batch: Batch, failures: Mapping[Claim, Failure]) -> _Ack:
    units: Counter[int] = Counter()
    failed: list[dict[str, object]] = []
    for claim in batch.claims:
        units[claim.variant] += claim.quantity
        if failures and (failure := failures.get(claim)):
            first = _for_lua(failure.first) if failure.first else False
            failed.append({"claim": _for_lua(claim), "code": failure.code, "first": first})
    size, is_unreadable = len(batch.claims), bool(batch.unreadable)
    return _Ack(batch.stream_id, batch.fingerprint, size, dict(units), failed, is_unreadable)


def _for_lua(purchase: Purchase) -> dict[str, object]:
    texts = {"order_id": str(purchase.order_id), "digest": key_digest(purchase.key).hex()}
    return msgspec.structs.asdict(purchase) | texts
