"""A raffle's draw takes four steps: close the list, publish it, fetch the beacon's round, and rank.

Each step stores its result before the next begins, and depends only on what is stored. So a crash
at any point leads to the same draw. Only the steps that change the sale's row take its lock, and
the list is read a page at a time, so a million entries hold up nothing and need little memory.
"""

import hashlib
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Max, Min, Q, QuerySet, TextField
from django.db.models.functions import Cast, Now

from inventory.common.client import NoAnswer
from inventory.database import database_now
from inventory.locks import locked_sale, require_locked, skipping_on_trouble
from inventory.models import DrawState, EntryRule, Sale
from inventory.saving import save_settings
from orders import outbox
from orders.models import Draw, Entry
from seckill.features.raffles import beacon, formula

PAGE = 5000
# The rows are updated in their own order, since the draw's would visit each page many times.
_RANK = """
    UPDATE orders_entry SET state = 'waiting', rank = drawn.rank FROM (
        SELECT id, 1 - row_number() OVER (
            PARTITION BY variant ORDER BY sha256((%(prefix)s || public_id)::bytea) DESC) AS rank
        FROM orders_entry WHERE sale_id = %(sale)s AND state = 'entered' ORDER BY id) AS drawn
    WHERE orders_entry.id = drawn.id"""


def due_raffles() -> QuerySet[Sale]:
    """Select the raffles that should have been drawn. A pause postpones only the list's closing."""
    running = Sale.objects.live().filter(closed_at=None, ends_at__gt=Now())
    due = running.filter(entry=EntryRule.RAFFLE, draw_at__lte=Now())
    return due.exclude(Q(draw_state=DrawState.DRAWN) | Q(draw_state=DrawState.OPEN, paused=True))


def draw_raffles() -> None:
    for sale in due_raffles().order_by("draw_at"):
        with skipping_on_trouble("draws", sale.pk):
            _advance(sale)


def close_list(sale: Sale, *, now: datetime) -> None:
    """Close a locked raffle's list if its time has come."""
    require_locked(sale.pk)
    is_open = sale.entry == EntryRule.RAFFLE and sale.draw_state == DrawState.OPEN
    if is_open and sale.draw_at and sale.draw_at <= now < sale.closes_at and not sale.paused:
        sale.draw_state = DrawState.CLOSED
        sale.has_beacon |= bool(settings.SECKILL_BEACON_URL)
        save_settings(sale)


def list_of(draw: Draw) -> QuerySet[Entry, Any]:
    """Select the key, ID, variant, quantity, rank and order of each entry in a draw's list."""
    entries = Entry.objects.filter(sale=draw.pk, pk__range=(draw.first_entry, draw.last_entry))
    listed, entry_id = entries.exclude(rank__gt=0).order_by("pk"), Cast("public_id", TextField())
    return listed.values_list("pk", entry_id, "variant", "quantity", "rank", "order_id")


def first_page(listed: QuerySet[Entry, Any]) -> list[Any]:
    with transaction.atomic(), connection.cursor() as cursor:
        # The primary key has the list's order. The planner might sort the whole list for each page.
        cursor.execute("SET LOCAL enable_sort = off")
        return list(listed[:PAGE])


def _advance(sale: Sale) -> None:
    if sale.draw_state == DrawState.OPEN:
        with locked_sale(sale.pk) as sale:
            close_list(sale, now=database_now())
    if sale.draw_state == DrawState.OPEN:
        return
    draw = Draw.objects.filter(pk=sale.pk).first() or _publish(sale)
    if draw.beacon_round and _lacks_its_round(draw, draw.beacon_round):
        _set_state(sale, DrawState.CLOSED, DrawState.AWAITING_BEACON)
        if not _fetch_round(draw, draw.beacon_round):
            return
    if _rank(sale):
        _set_state(sale, sale.draw_state, DrawState.DRAWN)


def _publish(sale: Sale) -> Draw:
    entered = sale.entries.filter(state=Entry.State.ENTERED)
    ends = entered.aggregate(first_entry=Min("pk", default=0), last_entry=Max("pk", default=0))
    skus = [formula.listed_sku(variant.sku) for variant in sale.variants.order_by("number")]
    draw, digest = Draw(sale=sale, skus=skus, counts=[0] * len(skus), **ends), hashlib.sha256()
    for _, entry_id, variant, quantity, *_ in _whole_list(draw):
        digest.update(formula.list_line(entry_id, quantity, skus[variant]))
        draw.counts[variant] += 1
    draw.list_hash, draw.published_at = digest.hexdigest(), database_now()
    if sale.has_beacon and sale.draw_at:
        draw.beacon_round = formula.round_for(sale.draw_at, draw.published_at)
    Draw.objects.bulk_create([draw], ignore_conflicts=True)
    return Draw.objects.get(pk=sale.pk)


def _whole_list(draw: Draw) -> Iterator[Any]:
    after = 0
    while page := first_page(list_of(draw).filter(pk__gt=after)):
        yield from page
        after = page[-1][0]


def _lacks_its_round(draw: Draw, beacon_round: int) -> bool:
    """A stored signature is verified too, unless entries have been ranked by it, which is final."""
    return not (draw.drawn_at or beacon.is_signature_of(beacon_round, draw.signature))


def _fetch_round(draw: Draw, beacon_round: int) -> bool:
    if database_now() < formula.time_of(beacon_round):
        return False
    unsigned = Draw.objects.filter(pk=draw.pk, signature=draw.signature)
    try:
        if not settings.SECKILL_BEACON_URL:
            raise NoAnswer("Beat has no SECKILL_BEACON_URL")
        signature = beacon.fetch_signature(settings.SECKILL_BEACON_URL, beacon_round)
    except NoAnswer as silence:
        unsigned.update(error=str(silence)[:200])
        return False
    unsigned.update(signature=signature, error="")
    return True


@transaction.atomic
def _rank(sale: Sale) -> bool:
    """Rank all entries in one commit. Return False if another process is doing that."""
    draw = Draw.objects.select_for_update(skip_locked=True).filter(pk=sale.pk).first()
    if draw and not draw.drawn_at:
        randomness = formula.randomness_of(draw.signature)
        prefix = formula.number_prefix(sale.seed, draw.list_hash, randomness)
        with connection.cursor() as cursor:
            cursor.execute(_RANK, {"sale": sale.pk, "prefix": prefix})
        Draw.objects.filter(pk=draw.pk).update(drawn_at=Now())
    return draw is not None


def _set_state(sale: Sale, old: str, new: DrawState) -> None:
    if sale.draw_state != old:
        return
    with locked_sale(sale.pk) as locked:
        if locked.draw_state == old:
            locked.draw_state = new
            save_settings(locked)
            if new == DrawState.DRAWN:
                locked.variants.update(has_waiters=True)
                outbox.announce_sale("sale.drawn", locked)
    sale.draw_state = locked.draw_state
