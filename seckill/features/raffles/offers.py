"""This module gives a variant's free units to whoever has waited longest, as unpaid orders.

The first entry gets as many as it wants, or as are free. So units and entries never both wait.
While entries do, a unit that comes back is `kept`: the ledger does not tell Redis, so no buyer can
race for it. What is left once nobody waits is passed on to Redis, and goes on sale.

An offer is a link of the sale's chain, as a revival is. So Redis has counted the units against
their buyer's limit before PostgreSQL commits, and accepts no purchase that PostgreSQL would refuse.
"""

import contextlib
import secrets
from datetime import datetime
from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now
from msgspec import structs

from idgen import IdGenerator
from inventory import ledger
from inventory.database import PAGE_ROWS, database_now
from inventory.journal.backlog import Purchase
from inventory.journal.links import read_head
from inventory.live import SaleMissing, state
from inventory.live.chain import run_as_a_link
from inventory.live.filters import DIGEST_BYTES, key_digest
from inventory.live.keys import SaleScript
from inventory.locks import locked_sale, skipping_on_trouble
from inventory.models import ERASED, Block, DrawState, EntryRule, Sale, StockMovement, Variant
from inventory.presale import write_requirement
from orders import batch_sql
from orders.models import Entry, Mail, Source
from orders.placing import allowances, place_orders

SPARE = 100  # This many more entries are read than there are units, since some may not win.
MOST_PASSED_OVER = 10_000  # One transaction marks no more entries than this as lost.
State = Entry.State
_OFFERS = SaleScript("offers", beside=__file__)
_IS_OVER = Q(sale__closed_at__isnull=False) | Q(sale__ends_at__lte=Now())
_IS_DRAWN = ~Q(sale__entry=EntryRule.RAFFLE) | Q(sale__draw_state=DrawState.DRAWN)
_IS_SERVING = Q(_IS_DRAWN, ~_IS_OVER, sale__paused=False, sale__starts_at__lte=Now())
_MARK_WON = f"""
    WITH won AS (
        UPDATE orders_entry SET state = 'won', order_id = (win->>1)::bigint
        FROM jsonb_array_elements(%(rows)s::jsonb) AS win WHERE id = (win->>0)::bigint
        RETURNING id, email)
    INSERT INTO orders_mail (entry_id, kind) SELECT id, {Mail.Kind.WIN} FROM won WHERE email <> ''
"""


def wanted_variants() -> QuerySet[Variant]:
    """Select the variants that have free units, and entries that may wait or have waited."""
    is_due = _IS_SERVING | Q(_IS_OVER, kept__gt=0)
    return Variant.objects.filter(is_due, has_waiters=True, sold__lt=F("stock"))


def offer_units(ids: IdGenerator) -> bool:
    """Give each variant that has free units one turn. Return whether any entry was dealt with."""
    has_moved = False
    for pk, sale_id in wanted_variants().values_list("pk", "sale"):
        with (
            skipping_on_trouble("offers", sale_id),
            contextlib.suppress(SaleMissing),  # The sweep is about to rebuild it.
            locked_sale(sale_id) as sale,
        ):
            for variant in wanted_variants().filter(pk=pk):
                has_moved |= _take_a_turn(sale, variant, ids)
    return has_moved


def _take_a_turn(sale: Sale, variant: Variant, ids: IdGenerator) -> bool:
    now, line = database_now(), sale.entries.filter(variant=variant.number, state=State.WAITING)
    is_over, has_moved = now >= sale.closes_at, False
    if not is_over and (units := _units_at_hand(sale, variant)):
        has_moved = _serve(sale, variant, line.order_by("rank"), units, ids, now)
    anyone_waits = bool(line.order_by("rank").values("rank")[:1])
    if is_over or not anyone_waits:
        _pass_on(sale, variant)
    variant.has_waiters = anyone_waits
    variant.save(update_fields=["kept", "has_waiters"])
    return has_moved


def _units_at_hand(sale: Sale, variant: Variant) -> int:
    """Count the kept units, and any that are on sale. Those that a buyer has won stay theirs."""
    ledger.apply_to_redis(sale.pk)
    counters, _ = state.read_counters_and_position(sale.pk, read_head(sale.pk))
    if not counters.has_head:
        raise SaleMissing(sale.pk)
    return variant.kept + counters.left_by_variant[variant.number]


def _serve(
    sale: Sale, variant: Variant, line: QuerySet[Entry], units: int, ids: IdGenerator, now: datetime
) -> bool:
    """Deal with the front of the line. An entry that may not win when its turn comes has lost."""
    reach = min(units + SPARE, PAGE_ROWS)
    front = _front(sale, line, reach)
    if not any(front.values()):
        front = _front(sale, line, MOST_PASSED_OVER)
    hopeful = [entry for entry, most in front.items() if most][:reach]
    # No buyer can guess the key, and so none can have used it for a purchase.
    wishes = [
        Purchase(
            order_id,
            entry.buyer,
            f"entry:{secrets.token_hex(8)}",
            front[entry],
            variant.number,
            entry.reference,
        )
        for order_id, entry in zip(ids.take(len(hopeful)), hopeful, strict=True)
    ]
    shares = _take(sale, variant, wishes) if wishes else []
    won = {
        entry.pk: structs.replace(wish, quantity=share)
        for entry, wish, share in zip(hopeful, wishes, shares, strict=False)
        if share
    }
    variant.kept = max(0, variant.kept - sum(shares))
    variant.save(update_fields=["kept"])
    source = Source.RAFFLE if sale.entry == EntryRule.RAFFLE else Source.WAITING_LIST
    if won and any(place_orders(sale, list(won.values()), made_at=now, source=source)):
        raise RuntimeError("Redis allowed an offer that PostgreSQL refuses.")
    batch_sql.query(_MARK_WON, [(pk, each.order_id) for pk, each in won.items()])
    served = hopeful[: len(shares)] if hopeful else list(front)
    if served:
        line.filter(rank__lte=served[-1].rank).update(state=State.LOST)
    return bool(served)


def _front(sale: Sale, line: QuerySet[Entry], length: int) -> dict[Any, int]:
    """Return the first entries, each with the most units that it may have."""
    fields = "pk", "rank", "buyer", "quantity", "reference", "requirement"
    entries = list(line.values_list(*fields, named=True)[:length])
    allowed = allowances(sale, [each.buyer for each in entries])
    blocked = Block.objects.filter(buyer__any=list(allowed)).values_list("buyer", flat=True)
    allowed |= dict.fromkeys(blocked, 0)
    requirement = write_requirement(sale.required_claim)
    return {
        each: min(each.quantity, allowed[each.buyer])
        if requirement in ("", each.requirement) and not each.buyer.startswith(ERASED)
        else 0
        for each in entries
    }


def _take(sale: Sale, variant: Variant, wishes: list[Purchase]) -> list[int]:
    """Ask offers.lua for each one's share. Raise SaleMissing if Redis differs from this sale."""
    digests = [key_digest(each.key) for each in wishes]
    entries = [
        (each.buyer, digest.hex(), str(each.order_id), each.quantity, each.reference)
        for each, digest in zip(wishes, digests, strict=True)
    ]
    return run_as_a_link(
        _OFFERS,
        sale.pk,
        b"".join(digests) + wishes[0].order_id.to_bytes(DIGEST_BYTES),
        variant=variant.number,
        kept=variant.kept,
        cursor=sale.ledger_head,
        entries=entries,
    )


def _pass_on(sale: Sale, variant: Variant) -> None:
    if units := variant.kept:
        variant.kept, kind = 0, StockMovement.Kind.PASSED_ON
        ledger.record(sale, [StockMovement(kind=kind, variant=variant.number, units=units)])
