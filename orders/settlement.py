"""Turns a sale's links into orders and places, about a thousand in each transaction.

The same transaction deletes the links, so a crash at any point leaves each claim either in the
journal or an order. Redis is not needed for this. A link that cannot be stored is marked, and stops
no other. It keeps its units, and is tried again until it succeeds or an operator gives it up.
"""

import logging
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial

from django.db import DatabaseError, OperationalError, transaction
from django.db.models.functions import Now

from inventory.journal import backlog, links, places
from inventory.journal.backlog import Purchase
from inventory.live.chain import confirm_after_the_commit
from inventory.locks import locked_sale
from inventory.models import Link, Sale
from orders.placing import place_orders

logger = logging.getLogger(__name__)

PAGE_SIZE = 1000
RETRY_AFTER = timedelta(seconds=5)
# A page is the oldest links, up to the size. Marked ones get a page only when no other link waits.
_PAGE = """
    SELECT * FROM (
        SELECT *, sum(size) OVER (ORDER BY number, id) - size AS before FROM (
            SELECT * FROM inventory_link
            WHERE sale_id = %(sale)s AND NOT reviewed AND kind = ANY(%(kinds)s) AND {}
            ORDER BY number LIMIT %(size)s) AS oldest) AS summed
    WHERE before < %(size)s ORDER BY number, id"""
_NEW, _DUE_AGAIN = _PAGE.format("reason = ''"), _PAGE.format("tried_at < now() - %(wait)s")


def gathering_seconds(sales: int) -> float:
    """For how long claims may gather while this many sales are busy.

    A transaction has a fixed cost of about a hundred orders, and each sale needs one of its own.
    """
    return min(5.0, 0.25 + 0.025 * sales)


def settle(sale_id: int, *, seconds: float, kinds: Sequence[str] = Link.Kind.values) -> bool:
    """Settles until the journal's end was seen (True), or until the time is up (False)."""
    deadline = time.monotonic() + seconds
    while not _settle_page(sale_id, kinds):
        if time.monotonic() >= deadline:
            return False
    return True


def give_up(*, link: Link) -> None:
    """Stops trying a marked link. The rebuild that follows puts its units back on sale."""
    with locked_sale(link.sale_id):
        if backlog.unsettled().filter(pk=link.pk).update(reviewed=True) and link.size:
            links.cut(link.sale_id)


def _settle_page(sale_id: int, kinds: Sequence[str]) -> bool:
    asking = {
        "sale": sale_id,
        "kinds": list(map(str, kinds)),
        "size": PAGE_SIZE,
        "wait": RETRY_AFTER,
    }
    with locked_sale(sale_id) as sale:
        page = list(Link.objects.raw(_NEW, asking)) or list(Link.objects.raw(_DUE_AGAIN, asking))
        if not page:
            return True
        confirm_after_the_commit(sale_id)
        if _reason_for_failing(sale, partial(_store, sale, page)):
            _store_what_can_be(sale, page[0])
            return False
        return sum(link.size for link in page) < PAGE_SIZE


def _store(sale: Sale, page: list[Link]) -> None:
    contents = {kind: [link.content for link in page if link.kind == kind] for kind in Link.Kind}
    changes = (
        change for each in contents[Link.Kind.PLACES] for change in places.read_changes(each)
    )
    places.store_changes(sale.pk, changes)
    claims = [
        claim for each in contents[Link.Kind.PURCHASES] for claim in backlog.read_claims(each)
    ]
    if claims:
        _place(sale, claims, page[-1])
    Link.objects.filter(pk__any=[link.pk for link in page]).delete()


def _place(sale: Sale, claims: list[Purchase], last: Link) -> None:
    # Redis has checked all that placing does. So if an order fails, Redis's counts are wrong.
    if any(place_orders(sale, claims, made_at=last.created_at)):
        links.cut(sale.pk)


def _store_what_can_be(sale: Sale, link: Link) -> None:
    """Stores a link by itself, or else claim by claim. What is left stays in the link, marked."""
    if not (reason := _reason_for_failing(sale, partial(_store, sale, [link]))):
        return
    claims = backlog.readable_claims(link.content)
    if len(claims) > 1:
        left = [
            one for one in claims if _reason_for_failing(sale, partial(_place, sale, [one], link))
        ]
        if not left:
            link.delete()
            return
        backlog.set_claims(link, left)
    if reason != link.reason:
        logger.error("Link %s of sale %s cannot be stored: %s", link.number, sale.pk, reason)
    link.reason, link.tried_at = reason, Now()
    link.save()


def _reason_for_failing(sale: Sale, step: Callable[[], None]) -> str:
    """Runs a step in a savepoint. Trouble with a lock or the connection is not the step's fault."""
    try:
        with transaction.atomic():
            step()
    except OperationalError:
        raise
    except (DatabaseError, LookupError, ValueError) as error:
        sale.refresh_from_db()
        # PostgreSQL goes on to quote the row, with the buyer's name.
        return f"{type(error).__name__}: {error}".partition("\n")[0]
    finally:
        vars(sale).pop("free_by_variant", None)
    return ""
