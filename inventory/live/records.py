"""Reads what Redis remembers of a sale's buyers, for the audit, an erasure and a restore.

lib/records.lua describes the format. A load spells its records here, since the benchmark shows the
cost of that in Lua. A test compares the two spellings.
"""

import functools
import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inventory.database import PAGE_ROWS
from inventory.journal.backlog import Purchase
from inventory.live.filters import BloomFilter, filter_for, key_digest
from inventory.live.keys import SaleScript, campaign_key, locate
from inventory.models import Sale

_CAMPAIGN_COUNTS = SaleScript("campaign_counts")


class Win(NamedTuple):
    digest: str
    order_id: int
    quantity: int
    variant: int


class _Record(NamedTuple):
    held: int
    first: Win | None


@functools.lru_cache(1024)  # Most purchases of a sale are alike.
def record_around(
    quantity: int, variant: int, reference: str, held: int, has_failed: bool
) -> tuple[str, str]:
    """Spells what stands before and after "DIGEST ORDER" in the record of a lone purchase."""
    wanted = str(quantity)
    if variant or reference:
        digest = hashlib.sha1(reference.encode(), usedforsecurity=False).hexdigest()
        wanted += f"/{variant}/{digest:.16}"
    return f"{held} {int(not has_failed)} 0 ", f" {wanted} 0"


def accepted_purchases(sale_id: int) -> Iterator[tuple[str, Win]]:
    """Every purchase that has won, with its buyer."""
    for field, value in _scan(sale_id):
        if field.startswith("\0o"):
            yield field.partition(" ")[2], _win(value)
        elif _is_a_buyer(field) and (first := _record(value).first):
            yield field, first


def all_held_units(sale_id: int) -> Iterator[tuple[str, int]]:
    return ((field, _record(value).held) for field, value in _scan(sale_id) if _is_a_buyer(field))


def held_units(sale_id: int, buyers: list[str]) -> list[int | None]:
    return [_record(value).held if value else None for value in _read(sale_id, buyers)]


def held_in_campaign(sale: Sale, buyers: list[str]) -> list[int]:
    client, _ = locate(sale.pk)
    return [int(units or 0) for units in client.hmget(campaign_key(sale.chain, "held"), buyers)]


def count_missummed(sale: Sale, buyers: list[str]) -> int:
    """Counts the buyers whose units in the campaign are not the sum of those in its sales."""
    sales = Sale.objects.published().filter(campaign=sale.campaign_id).values_list("pk", flat=True)
    return _CAMPAIGN_COUNTS(sale.pk, sales=list(map(str, sales)), buyers=buyers)


def replays(sale_id: int, purchases: Sequence[Purchase]) -> Iterator[Win | None]:
    """For each purchase, what a retry with its key would get."""
    digests = [key_digest(each.key).hex() for each in purchases]
    fields = [f"\0k{digest}{each.buyer}" for digest, each in zip(digests, purchases, strict=True)]
    records = _read(sale_id, [each.buyer for each in purchases])
    for digest, later, record in zip(digests, _read(sale_id, fields), records, strict=True):
        win = _win(later) if later else _record(record).first if record else None
        yield win if win and win.digest == digest else None


def read_filter(sale_id: int) -> BloomFilter:
    """The filter that a web process would build now."""
    client, key = locate(sale_id, "winners")
    digests = client.get(key) or b""
    winners = filter_for(len(digests))
    winners.add_all(digests)
    return winners


def _is_a_buyer(field: str) -> bool:
    return bool(field) and not field.startswith("\0")


def _record(text: str) -> _Record:
    held, _placed, _more, first = text.split(" ", 3)
    return _Record(int(held), _win(first) if first else None)


def _win(text: str) -> Win:
    digest, order_id, wanted, _time = text.split()
    quantity, variant, *_ = [*wanted.split("/"), "0"]
    return Win(digest, int(order_id), int(quantity), int(variant))


def _scan(sale_id: int) -> Iterator[tuple[str, str]]:
    client, key = locate(sale_id, "records")
    found = client.hscan_iter(key, count=PAGE_ROWS)
    return ((field.decode(), value.decode()) for field, value in found)


def _read(sale_id: int, fields: list[str]) -> list[str | None]:
    client, key = locate(sale_id, "records")
    return [value and value.decode() for value in client.hmget(key, fields)]
