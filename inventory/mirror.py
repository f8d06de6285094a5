"""A sale's copy in Redis: its terms, its counter, and a reading of both."""

import contextlib
import logging
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
from redis import RedisError

from inventory.bloom import DIGEST_BYTES
from inventory.card import Card
from inventory.claims import BATCH, Claim, parse_claims
from inventory.flag import LEASE_MS
from inventory.models import Sale
from inventory.store.scripts import SaleMissing, SaleScript, sale_client, sale_key
from inventory.store.shards import connect

logger = logging.getLogger(__name__)

SCAN_KEYS = 2000
_CLOSE = SaleScript("close")
_DROP = SaleScript("drop")
_INSPECT = SaleScript("inspect")
_MEND = SaleScript("mend")
_TERMS = SaleScript("terms")


class Reading(msgspec.Struct):
    left: int
    queued: int  # Units in the stream.
    claims: int  # Entries in the stream.
    cursor: int
    settled: int
    revision: int
    whole: bool  # No key of the sale was lost.
    winners: int
    filter_complete: bool
    filter_capacity: int
    waiting: int
    backlog_age_ms: int

    @property
    def needs_filter(self) -> bool:
        return not self.filter_complete or self.winners > self.filter_capacity


def inspect(sale_id: int) -> Reading:
    return inspect_with_head(sale_id, 0)[0]


def inspect_with_head(sale_id: int, count: int) -> tuple[Reading, list[Claim]]:
    figures, head = _INSPECT(sale_id, head=count)
    try:
        return msgspec.json.decode(figures, type=Reading), parse_claims(head[:count])
    except msgspec.ValidationError as error:
        raise SaleMissing(sale_id) from error


def terms(sale: Sale) -> dict[str, object]:
    fields = {
        "revision": sale.revision,
        "starts_ms": _ms(sale.starts_at),
        "ends_ms": 0 if sale.closed_at else _ms(sale.ends_at),  # Whatever Redis's clock says.
        "draw_closes_ms": _ms(sale.first_opens_at),
        "paused": int(sale.paused),
        "limit": sale.per_buyer_limit,
        "entry": str(sale.entry),
        "admit_rate": sale.admit_per_second,
    }
    return {"fields": fields, "card": msgspec.json.encode(Card.of(sale)).decode()}


def push_terms(sale: Sale) -> None:
    _TERMS(sale.pk, terms=terms(sale))


def mend(sale: Sale) -> int:
    return _MEND(
        sale.pk,
        unsold=sale.unsold,
        cursor=sale.ledger_head,
        settled=sale.settled,
        lease_ms=LEASE_MS,
    )


def holds(sale_id: int) -> bool:
    """Whether Redis has the sale, open or not."""
    return bool(sale_client(sale_id).exists(sale_key(sale_id)))


def scan_sales(primary: str, cursor: int) -> tuple[int, list[int]]:
    """One step of a walk over the sales that a primary holds. Cursor 0 starts it, and ends it."""
    pattern = sale_key(0).replace("0", "*")
    found: Any = connect(primary).scan(cursor, pattern, SCAN_KEYS)
    names = (re.fullmatch(rb"seckill:\{sale:(\d+)\}:state", key) for key in found[1])
    return found[0], [int(name[1]) for name in names if name]


def accepted_purchases(sale_id: int) -> Iterator[tuple[int, str, int]]:
    """The order ID, buyer and quantity of each key that has won."""
    for field, value in sale_client(sale_id).hscan_iter(sale_key(sale_id, "keys"), count=BATCH):
        if field:
            order_id, quantity = map(int, value.split())
            yield order_id, field[2 * DIGEST_BYTES :].decode(), quantity


def close(sale_id: int) -> bool:
    return bool(_CLOSE(sale_id))


def drop(sale_id: int, *, keep_claims: bool = True) -> bool:
    return bool(_DROP(sale_id, keep_claims=keep_claims))


@contextlib.contextmanager
def or_left_to_the_sweep(sale_id: int) -> Iterator[None]:
    """For copying what PostgreSQL has committed: the sweep repeats a copy that fails."""
    try:
        yield
    except (RedisError, SaleMissing) as error:
        logger.warning("Sale %s is not yet up to date in Redis: %r", sale_id, error)


def _ms(time: datetime) -> int:
    return int(time.timestamp() * 1000)
