"""A claim is a purchase that is in the journal, and is not yet an order. This module reads them."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
from django.db.models import Min, QuerySet, Sum
from django.db.models.functions import Now

from inventory.database import pages
from inventory.models import Link


class Purchase(msgspec.Struct, frozen=True):
    """A purchase that has won: what the journal keeps, and what an order is placed from."""

    order_id: int
    buyer: str
    key: str  # The buyer's idempotency key.
    quantity: int
    variant: int  # The variant's number.
    reference: str


_ROWS = msgspec.json.Decoder(list[tuple[int, str, str, int, int, str]], strict=False)
_encode_lines = msgspec.json.Encoder().encode_lines


class Backlog(NamedTuple):
    claims: int = 0
    age_s: float = 0  # Of the oldest claim.


def unsettled() -> QuerySet[Link]:
    """Selects the links that a worker has yet to store, and that no operator has given up."""
    return Link.objects.filter(reviewed=False)


def with_claims() -> QuerySet[Link]:
    return unsettled().filter(kind=Link.Kind.PURCHASES)


def backlogs(links: QuerySet[Link]) -> dict[int, Backlog]:
    """Sums up these links by sale. A link's time is by Redis's clock, which may be ahead."""
    sums = links.values_list("sale").annotate(Sum("size"), age=Now() - Min("created_at"))
    return {sale_id: Backlog(size, abs(age.total_seconds())) for sale_id, size, age in sums}


def queued_units(links: QuerySet[Link]) -> Counter[int]:
    return count_units(links.values_list("units", flat=True))


def count_units(units_of_links: Iterable[dict[str, int]]) -> Counter[int]:
    units: Counter[int] = Counter()
    for by_variant in units_of_links:
        for variant, count in by_variant.items():
            units[int(variant)] += count
    return units


def read_claims(content: str) -> list[Purchase]:
    """Raises ValueError if the content cannot be read."""
    return [Purchase(*row) for row in _ROWS.decode(content)]


def readable_claims(content: str) -> list[Purchase]:
    """Settlement marks a link that cannot be read. To everyone else, it names nobody."""
    with contextlib.suppress(ValueError):
        return read_claims(content)
    return []


def claims_of(links: QuerySet[Link]) -> Iterator[Purchase]:
    for page in pages(links.values_list("pk", "content"), "pk"):
        for _, content in page:
            yield from readable_claims(content)


def set_claims(link: Link, claims: list[Purchase]) -> Link:
    rows = [(str(each.order_id), *msgspec.structs.astuple(each)[1:]) for each in claims]
    link.content, link.size = as_in_a_link(rows), len(claims)
    link.units = count_units({str(each.variant): each.quantity} for each in claims)
    return link


def begin_claims(rows: Iterable[tuple[str, str, str]]) -> list[bytes]:
    """Writes the first three fields of each claim. Redis adds the rest to those that win."""
    return _as_redis_spells(_encode_lines(rows)).split(b"]\n")[:-1]


def as_in_a_link(value: object) -> str:
    return _as_redis_spells(msgspec.json.encode(value)).decode()


def _as_redis_spells(json: bytes) -> bytes:
    """With this, a search of the links' content needs only one spelling."""
    return json.replace(b"/", b"\\/").replace(b"\x7f", b"\\u007f")
