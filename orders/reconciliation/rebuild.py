"""Builds a sale in Redis anew, from its orders, its journal and its places.

The sales of a campaign share a chain and a limit, so they are all rebuilt together.

The sale's row is locked only for a moment at the start, to close the sale. So its orders can still
be paid and cancelled during a long rebuild, and the units that came back are copied at the end.
"""

import contextlib
import logging
import math
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from django.db import transaction
from django.db.models import F, Sum
from django.utils import timezone
from redis import RedisError
from redis.exceptions import OutOfMemoryError

from inventory import ledger
from inventory.database import in_pages, run_sql
from inventory.journal import backlog, links, places
from inventory.journal.chains import chains_of, knowing
from inventory.journal.links import KnownHead
from inventory.live import state
from inventory.live.flags import LEASE_MS
from inventory.live.load import Load, Loaded
from inventory.locks import SaleBusy, locked_chain
from inventory.models import EntryRule, Link, Sale, Sales, StockMovement
from inventory.redis.health import has_room
from orders.models import HOLDS_UNITS
from orders.reconciliation.losses import notice_loss
from orders.settlement import settle

logger = logging.getLogger(__name__)


class Result(Enum):
    """Each value is how `seckill reconcile` words it."""

    IN_ORDER = "in order"
    MENDED = "mended"
    REBUILT = "rebuilt"
    LOADED = "loaded"
    DRAFT = "a draft"
    ARCHIVED = "archived"
    NO_ROOM = "not loaded: it has ended, and Redis has no room for it"


class Repair(NamedTuple):
    """What was done to make Redis agree about one sale."""

    result: Result
    added: int = 0  # The units that a mend put on sale.
    taken: int = 0  # The units that a mend took off sale, from other variants.

    def __str__(self) -> str:
        drift = " and ".join(f"{units:+d}" for units in (self.added, -self.taken) if units)
        return f"{self.result.value} by {drift} units" if drift else self.result.value


BYTES_PER_ORDER = 200  # This has a margin above what docs/performance.md has measured.
PAUSE_WHEN_FULL_MS = 5000
PAUSE_WHEN_FULL_AND_OVER_MS = 300_000
PAGE_ORDERS = 3900  # Lua can pass fewer than 8,000 values to a command, and each order makes two.
_PAGE = f"""
    SELECT id, buyer, idempotency_key, quantity, variant, reference, quantity * {HOLDS_UNITS}::int,
        failure <> ''
    FROM orders_order WHERE sale_id = %s AND id > %s ORDER BY id LIMIT %s"""


def rebuild(*, sale_id: int, take_over: bool = False) -> Repair:
    """Returns what was done. Raises SaleBusy if another process is rebuilding the sale.

    With `take_over`, it does so even if the sale is loaded, or is being loaded.
    """
    if not take_over and state.is_being_loaded(sale_id):
        raise SaleBusy  # This spares the locks, for which all of a campaign's sales would ask.
    notice_loss(sale_id=sale_id)  # A load wipes the evidence.
    with locked_chain(sale_id) as (sale, sales):
        if sale.archived_at or sale.draft:
            return Repair(Result.DRAFT if sale.draft else Result.ARCHIVED)
        missing = [each for each in sales if take_over or not state.is_loaded(each.pk)]
        if not missing:
            return Repair(Result.IN_ORDER)  # Another process got here first.
        head, rows = links.read_head(sale_id, lock=True), _rows_of(sales)
        if all(map(_is_new_to_redis, missing)):
            _load_first_time(missing, head, joins=missing != sales)
            return Repair(Result.LOADED)
        load, now = Load(sales, links.restart(sale_id), take_over=take_over), timezone.now()
        # A sale that is over is in Redis only to replay its keys. Live sales need the memory more.
        is_over = all(now > each.closes_at for each in sales) and not load.claims
        size = sum(each.settled for each in sales) * BYTES_PER_ORDER
        if is_over and not has_room(state.primary_of(sale_id), size):
            load.abandon(pause_ms=0)
            rows.filter(finished_at=None).update(finished_at=now)
            return Repair(Result.NO_ROOM)
        rows.update(rebuilds=F("rebuilds") + 1, awaits_load=False)
    with knowing(chains_of(sales)):
        _fill_or_abandon(load, sales, is_over=is_over)
        for each in sales:
            ledger.apply_to_redis(each.pk)
            logger.warning("Sale %s was rebuilt in Redis", each.pk)
    return Repair(Result.REBUILT)


def _rows_of(sales: list[Sale]) -> Sales:
    return Sale.objects.filter(pk__in=[sale.pk for sale in sales])


def _is_new_to_redis(sale: Sale) -> bool:
    is_unused = sale.awaits_load and not sale.settled and not state.exists(sale.pk)
    return is_unused and not (sale.links.exists() or sale.places.exists())


def _load_first_time(sales: list[Sale], head: KnownHead, *, joins: bool) -> None:
    """No flag can exist for sales that have never been in Redis, so there is no wait."""
    for together in [[sale] for sale in sales] if joins else [sales]:
        Load(together, head, joins=joins).finish(closed_for_ms=0)
    _rows_of(sales).update(awaits_load=False)


def _fill_or_abandon(load: Load, sales: list[Sale], *, is_over: bool) -> None:
    try:
        for sale in sales:
            _fill(load, sale)
        load.finish(closed_for_ms=LEASE_MS)  # A process may have a lease that Redis has forgotten.
    except BaseException as error:
        pause_ms = PAUSE_WHEN_FULL_AND_OVER_MS if is_over else PAUSE_WHEN_FULL_MS
        with contextlib.suppress(RedisError):  # Then the next load frees its keys.
            load.abandon(pause_ms=pause_ms if isinstance(error, OutOfMemoryError) else 0)
        raise


def stored_purchases(sale: Sale) -> Iterator[Loaded]:
    """The sale's orders, each holding the units that it held when `sale` was read."""
    released_since: set[int | None] = set()
    last_movement, last_id = sale.ledger_head, -1
    refunds = sale.movements.filter(kind=StockMovement.Kind.REFUNDED, number__lte=last_movement)
    returned = dict(refunds.values_list("order_id").annotate(Sum("units")))
    while page := _page_after(sale.pk, last_id):
        if not all(page.held):
            newer = sale.movements.filter(number__gt=last_movement).order_by("number")
            for number, order_id in newer.values_list("number", "order_id"):
                last_movement = number
                released_since.add(order_id)
        if released_since or returned:
            held = [
                quantity - returned.get(pk, 0) if holds or pk in released_since else 0
                for pk, quantity, holds in zip(page.order_ids, page.quantities, page.held)  # noqa: B905
            ]
            page = page._replace(held=held)
        last_id = page.order_ids[-1]
        yield page


def _page_after(sale_id: int, last_id: int) -> Loaded | None:
    """A sale can outgrow the planner's statistics. It would then be sorted anew for each page."""
    with transaction.atomic():
        run_sql("SET LOCAL enable_sort = off")
        found = run_sql(_PAGE, [sale_id, last_id, PAGE_ORDERS])
        transaction.set_rollback(True)  # This ends the setting, also in a caller's transaction.
    return Loaded(*zip(*found, strict=True)) if found else None


def _purchases(sale: Sale) -> Iterator[Loaded]:
    """Workers go on meanwhile. The journal is read first, so they hide no claim from the load."""
    queued: set[tuple[int, str]] = set()
    for claims in in_pages(backlog.claims_of(backlog.with_claims().filter(sale=sale))):
        yield Loaded.of_claims(claims)
        queued.update((claim.order_id, claim.buyer) for claim in claims)
    for page in stored_purchases(sale):
        is_new = queued and [each not in queued for each in zip(*page[:2], strict=True)]
        yield page.only(is_new) if is_new else page


def _fill(load: Load, sale: Sale) -> None:
    load.add(sale.pk, _purchases(sale))
    if sale.entry == EntryRule.QUEUE:
        settle(sale.pk, seconds=math.inf, kinds=[Link.Kind.PLACES])
        for changes in places.in_the_lines_order(sale.pk):
            load.add_places(sale.pk, changes)
