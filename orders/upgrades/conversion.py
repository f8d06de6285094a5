"""Converts one sale. It may be killed at any point, and repeated any number of times.

One transaction stores the claims, the places and the head. Redis loses nothing before that commit.
"""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from django.db import connection

from inventory.database import in_pages
from inventory.journal import backlog, links, places
from inventory.journal.backlog import Purchase
from inventory.live import state
from inventory.locks import locked_sale
from inventory.models import ERASED, Link, Sale
from orders import batch_sql
from orders.reconciliation.rebuild import rebuild
from orders.upgrades import formats
from orders.upgrades.formats import Queued

UNREADABLE = "Its fields cannot be stored"
_COMMIT_DURABLY = """
    SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'"""


class Carried(NamedTuple):
    claims: int = 0
    unreadable: int = 0
    places: int = 0


def convert(*, sale_id: int) -> Carried:
    with locked_sale(sale_id) as sale:
        carried = Carried() if sale.archived_at else _carry_over(sale)
    formats.remove_contents(sale_id)
    if sale.archived_at:
        state.drop(sale_id)
    elif carried.claims or not state.is_loaded(sale_id):
        rebuild(sale_id=sale_id, take_over=True)
    formats.remove_mark(sale_id)
    return carried


def _carry_over(sale: Sale) -> Carried:
    """A sale that has its head may be selling, so the line in Redis is no longer an old one.

    Its old streams are still read. They are about to go, and may be in another Redis than the one
    from which it was converted.
    """
    with connection.cursor() as cursor:
        cursor.execute(_COMMIT_DURABLY)
    formats.close(sale.pk)
    has_head = bool(links.read_heads([sale.pk], lock=True))
    new = _store_claims(sale)
    claims, lined_up = sum(link.size for link in new), 0
    if not has_head:
        for page in formats.places(sale.pk):
            places.store_changes(sale.pk, page)
            lined_up += len(page)
        links.start_chains([sale.pk])
    elif claims:
        links.cut(sale.pk)
    return Carried(claims, sum(not link.size for link in new), lined_up)


def _store_claims(sale: Sale) -> list[Link]:
    """The new links get numbers below every other, in the order in which Redis accepted them."""
    numbers = dict(sale.links.values_list("pk", "number"))
    new = {link.pk: link for link in _links_of_queue(sale) if link.pk not in numbers}.values()
    for number, link in enumerate(new, start=min([0, *numbers.values()]) - len(new)):
        link.number = number
    return Link.objects.bulk_create(new, batch_size=100)


def _links_of_queue(sale: Sale) -> Iterator[Link]:
    in_journal = backlog.claims_of(sale.links.filter(kind=Link.Kind.PURCHASES))
    known = {(claim.order_id, claim.buyer) for claim in in_journal}
    for page in in_pages(formats.queued_claims(sale.pk)):
        for each in page:
            if isinstance(each.claim, str):
                yield _link(
                    sale, each, Link(content=each.claim, size=0, units={}, reason=UNREADABLE)
                )
        readable = [each.claim for each in page if isinstance(each.claim, Purchase)]
        claims = []
        for claim in _without_orders(sale, readable):
            if (claim.order_id, claim.buyer) not in known:
                known.add((claim.order_id, claim.buyer))
                claims.append(claim)
        if claims:
            yield _link(sale, page[-1], backlog.set_claims(Link(), claims))


def _without_orders(sale: Sale, claims: list[Purchase]) -> Iterator[Purchase]:
    """A claim whose ID belongs to another's order stays, so that settlement marks it."""
    rows = batch_sql.find_orders([claim.order_id for claim in claims])
    buyers = {row.id: row.buyer for row in rows if row.sale_id == sale.pk}
    for claim in claims:
        buyer = buyers.get(claim.order_id, "")
        if buyer != claim.buyer and not buyer.startswith(ERASED):
            yield claim


def _link(sale: Sale, last: Queued, link: Link) -> Link:
    """Completes a link. Its ID comes from what it holds, so that a repeat knows it again."""
    digest = hashlib.sha256(f"{sale.pk} {last.stream_id} {link.content}".encode()).digest()
    link.pk = int.from_bytes(digest[:8]) >> 1
    link.sale, link.kind, link.created_at = sale, Link.Kind.PURCHASES, last.accepted_at
    return link
