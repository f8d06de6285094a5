"""Removes a buyer's name from both stores. Their orders stay, under an alias, with their money.

`find_traces` says what an erasure would remove, and `erase_buyer` what it did remove. Both refuse
while the buyer holds units that count against a limit. A block holds the name too, so a
blocked buyer is erased only if the caller agrees to lift it.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from inventory import ledger
from inventory.common.errors import Code, Problem
from inventory.idempotency import forget_http_answers
from inventory.journal import backlog, links
from inventory.live import SaleMissing, records, state
from inventory.live.chain import run_as_a_link
from inventory.live.filters import key_digest
from inventory.live.keys import SaleScript
from inventory.locks import locked_sales
from inventory.models import ERASED, Block, DrawState, Link, Place, Sale
from orders import batch_sql
from orders.models import (
    Entry,
    EventBatch,
    Loss,
    Order,
    RejectedClaim,
    Status,
)
from orders.settlement import settle
from seckill.console.history import log_action, log_actions
from seckill.features.privacy import callbacks
from seckill.features.privacy.anonymising import aliases_of, anonymise_entries, anonymise_orders

_ERASE = SaleScript("erase", beside=__file__)
_FORGET_ATTEMPTS = SaleScript("forget_attempts", beside=__file__)
_IS_BLOCKED = _("This buyer is blocked, and could buy again once erased. Send lift_block to agree.")


class Traces(NamedTuple):
    """Where PostgreSQL has a buyer's name."""

    order_ids: tuple[int, ...] = ()
    block_id: int | None = None
    rejected_claims: int = 0
    entries: int = 0  # These are in raffles and on waiting lists.
    places: int = 0  # These are in waiting rooms.
    lost_orders: int = 0
    refused_callbacks: int = 0
    block_entries: int = 0  # Entries of the History, which outlast the block that they are about.

    @property
    def found(self) -> bool:
        return any(self)


def find_traces(*, buyer: str) -> Traces:
    if buyer.startswith(ERASED):
        return Traces()
    with _erasable(buyer) as (_sales, orders, _held):
        return _traces(buyer, orders)


def erase_buyer(*, buyer: str, lift_block: bool = False) -> Traces:
    """If it fails halfway, running it again completes it."""
    if buyer.startswith(ERASED):
        return Traces()
    with _erasable(buyer) as (sales, orders, held):
        traces = _traces(buyer, orders)
        if traces.block_id and not lift_block:
            raise Problem(Code.INVALID_TRANSITION, str(_IS_BLOCKED))
        alias = aliases_of(orders).get(buyer, ERASED)
        callbacks.cut_down(callbacks.callbacks_of(traces.order_ids, buyer), [buyer])
        _erase_records(buyer, alias, traces)
        _erase_entries(buyer)
        anonymise_orders(
            orders, batches=EventBatch.objects.filter(orders__contains=as_field(buyer))
        )
        for sale in sales:
            keys = {order.pk: order.idempotency_key for order in orders if order.sale_id == sale.pk}
            if not (sale.draft or sale.archived_at):
                _erase_in_redis(sale, buyer, alias, held.get(sale.pk, 0), keys)
        for sale in _sales_in_redis():
            _FORGET_ATTEMPTS(sale.pk, buyer=buyer)
    forget_http_answers(containing=as_field(buyer).encode())
    return traces


@contextlib.contextmanager
def _erasable(buyer: str) -> Iterator[tuple[list[Sale], list[Order], dict[int, int]]]:
    """Locks the sales that have a buyer's name. Gives those, the orders, and the units held."""
    store_places_of(buyer)
    theirs = Order.objects.filter(buyer=buyer)
    sale_ids = theirs.values("sale").union(
        *(model.objects.filter(buyer=buyer).values("sale") for model in (Entry, Place))
    )
    with locked_sales(Sale.objects.filter(pk__in=sale_ids)) as locked:
        orders = list(theirs.filter(sale__in=locked).order_by("pk"))
        bought = [sale for sale in locked if any(order.sale_id == sale.pk for order in orders)]
        held = {sale.pk: batch_sql.held_units(sale, [buyer]).get(buyer, 0) for sale in bought}
        _require_nothing_open(buyer, orders, held)
        yield locked, orders, held


def _traces(buyer: str, orders: list[Order]) -> Traces:
    return Traces(
        order_ids=tuple(order.pk for order in orders),
        block_id=Block.objects.filter(buyer=buyer).values_list("pk", flat=True).first(),
        rejected_claims=rejected_claims(buyer).count(),
        entries=Entry.objects.filter(buyer=buyer).count(),
        places=Place.objects.filter(buyer=buyer).count(),
        refused_callbacks=len(callbacks.callbacks_of({order.pk for order in orders}, buyer)),
        lost_orders=losses(buyer).count(),
        block_entries=block_entries(buyer).count(),
    )


def links_naming(buyer: str, kind: str) -> QuerySet[Link]:
    return backlog.unsettled().filter(kind=kind, content__contains=backlog.as_in_a_link(buyer))


def rejected_claims(buyer: str) -> QuerySet[RejectedClaim]:
    """What could not be read may spell the name as JSON does, or as Python does."""
    naming = Q()
    for spelling in (backlog.as_in_a_link(buyer), repr(buyer), repr(buyer.encode())):
        naming |= Q(content__contains=spelling)
    return RejectedClaim.objects.filter(naming)


def losses(buyer: str) -> QuerySet[Loss]:
    return Loss.objects.filter(orders__contains=[{"buyer": buyer}])


def block_entries(buyer: str) -> QuerySet[LogEntry]:
    kind = ContentType.objects.get_for_model(Block)
    return LogEntry.objects.filter(content_type=kind, object_repr=buyer[:200])


def _sales_in_redis() -> QuerySet[Sale]:
    return Sale.objects.published().filter(archived_at=None)


def _require_nothing_open(buyer: str, orders: list[Order], held: dict[int, int]) -> None:
    """Under an alias, the buyer's units would no longer count against their limit."""
    now = timezone.now()
    unpaid = {order.sale_id for order in orders if order.status == Status.PENDING}
    claims = backlog.claims_of(links_naming(buyer, Link.Kind.PURCHASES))
    if any(claim.buyer == buyer for claim in claims):
        raise Problem(
            Code.INVALID_TRANSITION, gettext("A purchase of this buyer is not yet an order.")
        )
    for sale in _sales_in_redis().select_related("campaign"):
        units = held.get(sale.pk, 0)
        if sale.pk in held and state.is_loaded(sale.pk):
            ledger.apply_to_redis(sale.pk)
        has_claim = (records.held_units(sale.pk, [buyer])[0] or 0) > units
        is_limited = sale.campaign_limit and now < sale.closes_at
        if is_limited and batch_sql.held_in_campaign(sale, [buyer]).get(buyer):
            text = gettext("This buyer holds units in the campaign %s, which is not over.")
            raise Problem(Code.INVALID_TRANSITION, text % sale.campaign)
        if has_claim or sale.pk in unpaid or (units and now < sale.closes_at):
            detail = _("This buyer holds units in sale %d, which is not over.") % sale.pk
            raise Problem(Code.INVALID_TRANSITION, detail)


def _erase_records(buyer: str, alias: str, traces: Traces) -> None:
    if traces.block_id:
        Block.objects.filter(pk=traces.block_id).delete()
    block_entries(buyer).update(object_repr="")
    for link in rejected_claims(buyer):
        others = [claim for claim in backlog.readable_claims(link.content) if claim.buyer != buyer]
        link.content = backlog.set_claims(link, others).content if others else alias
        link.save()
    for loss in losses(buyer):
        loss.orders = [
            order | {"buyer": alias} if order["buyer"] == buyer else order for order in loss.orders
        ]
        loss.save()


def _erase_in_redis(sale: Sale, buyer: str, alias: str, held: int, keys: dict[int, str]) -> None:
    """This is a link, so no older copy of Redis can go on with the name or the place."""
    digests = {order_id: key_digest(key).hex() for order_id, key in keys.items()}
    try:
        draw_is_open = run_as_a_link(
            _ERASE, sale.pk, buyer=buyer, alias=alias, held=held, digests=digests
        )
    except SaleMissing:
        links.cut(sale.pk)
        draw_is_open = not sale.has_opened(timezone.now())
    _store_places(sale.pk)
    places = sale.places.filter(buyer=buyer)
    if draw_is_open:
        places.delete()
    places.update(buyer=ERASED, variant=None, state=Place.State.ERASED)


def store_places_of(buyer: str) -> None:
    for sale_id in set(links_naming(buyer, Link.Kind.PLACES).values_list("sale", flat=True)):
        _store_places(sale_id)


def _store_places(sale_id: int) -> None:
    settle(sale_id, seconds=math.inf, kinds=[Link.Kind.PLACES])


def _erase_entries(buyer: str) -> None:
    """An entry in a published list stays there, so that the draw can still be checked."""
    theirs = Entry.objects.filter(buyer=buyer)
    theirs.filter(state=Entry.State.ENTERED, sale__draw_state=DrawState.OPEN).delete()
    theirs.filter(state=Entry.State.WAITING).update(state=Entry.State.WITHDRAWN)
    anonymise_entries(theirs)


def as_field(buyer: str) -> str:
    return '"buyer":' + msgspec.json.encode(buyer).decode()


@transaction.atomic
def erase_and_log(user: Any, *, buyer: str, lift_block: bool = False) -> Traces:
    traces = erase_buyer(buyer=buyer, lift_block=lift_block)
    text = _("Its buyer was erased.")
    if traces.block_id:
        text = _("Its buyer was erased, which lifted their block.")
        log_action(user, Block(pk=traces.block_id), _("Unblocked."))
    log_actions(user, [Order(pk=pk) for pk in traces.order_ids], text)
    return traces
