"""Reads and removes a sale's keys of releases 0.1, 0.2 and 0.3. No other code knows their formats.

Releases 0.1 and 0.2 queued each claim in the stream `claims`, and 0.3 each batch in `batches`. A
Redis of 0.3 may have both, since that release converted its sales while it ran.
"""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import msgspec
from redis import ResponseError

from inventory.common.ids import MAX_ID
from inventory.database import PAGE_ROWS
from inventory.idempotency import MAX_KEY_LENGTH
from inventory.journal.backlog import Purchase
from inventory.journal.places import Change
from inventory.live.keys import EARLIER_STATE_PATTERN, sale_client, sale_key
from inventory.models import (
    ERASED,
    MAX_BUYER_LENGTH,
    MAX_NAME_LENGTH,
    MAX_QUANTITY,
    MAX_VARIANTS,
    Place,
)
from inventory.redis.topology import connect, topology

# Each of those releases has this key for each of its sales. It is removed last, so it marks a sale
# whose conversion is not complete. Compose and `up` keep Redis's disk while they find one.
_MARK = "state"
_MARK_KEY = re.compile(EARLIER_STATE_PATTERN.replace("*", r"(\d+)").encode())
# Today's format shares the other names, such as `line` and `records`. A rebuild replaces those.
_ONLY_THEIRS = (
    *("state:3", "batches"),
    *("claims", "keys", "buyers", "holds", "results", "filter", "room:spent"),
)
_ENTRIES_PER_READ = 100
_WON = ord("W")

Fields = dict[bytes, bytes]


class Queued(NamedTuple):
    stream_id: str
    claim: Purchase | str  # What can never be an order is text, which is kept for review.

    @property
    def accepted_at(self) -> datetime:
        return datetime.fromtimestamp(int(self.stream_id.partition("-")[0]) / 1000, UTC)


class _Wanted(msgspec.Struct):
    quantity: int
    reference: str


class _Requests(msgspec.Struct):
    """A batch of release 0.3, in columns. Each of `kinds` numbers one of `wanted`, from 1."""

    version: Literal[1]
    order_ids: list[int]
    buyers: list[str]
    keys: list[str]
    kinds: list[int]
    wanted: list[_Wanted]


def marked_sales() -> set[int]:
    """The pattern may match other keys too."""
    servers = map(connect, topology().primaries())
    keys = (key for each in servers for key in each.scan_iter(EARLIER_STATE_PATTERN, PAGE_ROWS))
    return {int(found[1]) for found in map(_MARK_KEY.fullmatch, keys) if found}


def close(sale_id: int) -> None:
    """A web process of those releases takes the sale for missing from now on."""
    for name in ("state", "state:3"):
        with contextlib.suppress(ResponseError):  # In release 0.3, `state` is a string.
            sale_client(sale_id).hdel(sale_key(sale_id, name), "live", "loaded")


def remove_contents(sale_id: int) -> None:
    sale_client(sale_id).unlink(*(sale_key(sale_id, name) for name in _ONLY_THEIRS))


def remove_mark(sale_id: int) -> None:
    sale_client(sale_id).unlink(sale_key(sale_id, _MARK))


def queued_claims(sale_id: int) -> Iterator[Queued]:
    """Yields the oldest first. Some may be orders already, if a worker died after its commit."""
    yield from _read_stream(sale_id, "claims", _single_claim)
    yield from _read_stream(sale_id, "batches", _winners_of_batch)


def _read_stream(
    sale_id: int, name: str, parse: Callable[[Fields], list[Purchase]]
) -> Iterator[Queued]:
    client: Any = sale_client(sale_id)
    stream, start = sale_key(sale_id, name), "-"
    # A restricted user of today's may not run XRANGE, and needs it only if there is a stream.
    while client.exists(stream) and (page := client.xrange(stream, start, count=_ENTRIES_PER_READ)):
        for raw_id, fields in page:
            stream_id = raw_id.decode()
            try:
                claims = [each if _is_storable(each) else repr(each) for each in parse(fields)]
            except (LookupError, ValueError):
                claims = [repr(fields)]
            yield from (Queued(stream_id, claim) for claim in claims)
        start = f"({stream_id}"


def _single_claim(fields: Fields) -> list[Purchase]:
    """Release 0.2 wrote any variant and reference into a name: "quantity VARIANT REFERENCE"."""
    name = next((name for name in fields if name.startswith(b"quantity")), b"quantity")
    variant, _, reference = name.decode().partition(" ")[2].partition(" ")
    order_id, quantity = int(fields[b"order"]), int(fields[name])
    buyer, key = fields[b"buyer"].decode(), fields[b"key"].decode()
    return [Purchase(order_id, buyer, key, quantity, int(variant or 0), reference)]


def _winners_of_batch(fields: Fields) -> list[Purchase]:
    batch = msgspec.msgpack.decode(fields[b"requests"], type=_Requests)
    variants = [int(word) for word in fields[b"variants"].split()]
    columns = fields[b"verdicts"], batch.order_ids, batch.buyers, batch.keys, batch.kinds
    winners = []
    for verdict, order_id, buyer, key, kind in zip(*columns, strict=True):
        if verdict == _WON:
            wanted, variant = batch.wanted[kind - 1], variants[kind - 1]
            winners.append(
                Purchase(order_id, buyer, key, wanted.quantity, variant, wanted.reference)
            )
    return winners


def _is_storable(claim: Purchase) -> bool:
    return (
        0 < claim.order_id <= MAX_ID
        and 0 < claim.quantity <= MAX_QUANTITY
        and 0 < len(claim.buyer) <= MAX_BUYER_LENGTH
        and len(claim.key) <= MAX_KEY_LENGTH
        and 0 <= claim.variant < MAX_VARIANTS
        and len(claim.reference) <= MAX_NAME_LENGTH
        and "\0" not in claim.buyer + claim.key + claim.reference
    )


def places(sale_id: int) -> Iterator[list[Change]]:
    """Yields the waiting room's line, a page at a time.

    A place that was given up has a stand-in there, which does not say whose it was. Release 0.3
    counted each buyer's apart, so the stand-ins are shared out by those counts.
    """
    client: Any = sale_client(sale_id)
    line, wants, leaves = (sale_key(sale_id, n) for n in ("line", "room:wants", "room:leaves"))
    counts = dict(client.hscan_iter(leaves, count=PAGE_ROWS))
    leavers = (buyer.decode() for buyer, count in counts.items() for _ in range(int(count)))
    for first in itertools.count(0, PAGE_ROWS):
        page = client.zrange(line, first, first + PAGE_ROWS - 1, withscores=True)
        if not page:
            return
        named = client.hmget(wants, [member for member, _ in page])
        yield [
            _place(member, f"{score:.0f}", variant, leavers)
            for (member, score), variant in zip(page, named, strict=True)
        ]


def _place(member: bytes, score: str, variant: bytes | None, leavers: Iterator[str]) -> Change:
    if not member.startswith(b"\0"):
        return Change(member.decode(), score, int(variant) if variant else None, Place.State.HELD)
    if leaver := next(leavers, None):
        return Change(leaver, score, None, Place.State.GIVEN_UP)
    return Change(ERASED, score, None, Place.State.ERASED)
