"""Removes a buyer's name from both stores. Their orders stay, under an alias, with their money.

`find_traces` says what an erasure would remove, and `erase_buyer` what it did remove. Both refuse
while the buyer holds units that count against a limit. A block goes too, since it holds the name.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.db.models import CharField, Q, QuerySet, Value
from django.db.models.functions import Cast, Concat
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
from inventory.models import ERASED, Block, DrawState, Link, Place, Sale, StockMovement
from orders import batch_sql, outbox
from orders.models import (
    CampaignHolding,
    Checkout,
    Entry,
    Event,
    EventBatch,
    Holding,
    Loss,
    Order,
    RejectedClaim,
    Status,
)
from orders.settlement import settle
from seckill.console.history import forget_reasons, log_action, log_actions

_ERASE = SaleScript("erase", beside=__file__)
_FORGET_ATTEMPTS = SaleScript("forget_attempts", beside=__file__)
_EXACT = msgspec.json.Decoder(float_hook=str)  # Amounts keep all their digits.


class Traces(NamedTuple):
    """Where PostgreSQL has a buyer's name."""

    order_ids: tuple[int, ...] = ()
    block_id: int | None = None
    rejected_claims: int = 0
    entries: int = 0  # These are in raffles and on waiting lists.
    places: int = 0  # These are in waiting rooms.
    lost_orders: int = 0
    block_entries: int = 0  # Entries of the History, which outlast the block that they are about.

    @property
    def found(self) -> bool:
        return any(self)


def find_traces(*, buyer: str) -> Traces:
    if buyer.startswith(ERASED):
        return Traces()
    with _erasable(buyer) as (_sales, orders, _held):
        return _traces(buyer, orders)


def erase_buyer(*, buyer: str) -> Traces:
    """If it fails halfway, running it again completes it."""
    if buyer.startswith(ERASED):
        return Traces()
    with _erasable(buyer) as (sales, orders, held):
        traces = _traces(buyer, orders)
        alias = f"{ERASED}{orders[0].pk if orders else 0}"
        _erase_rows(buyer, alias, traces, list(held))
        _erase_entries(buyer)
        _erase_events(buyer, alias)
        for sale in sales:
            keys = {order.pk: order.idempotency_key for order in orders if order.sale_id == sale.pk}
            if not (sale.draft or sale.archived_at):
                _erase_in_redis(sale, buyer, alias, held.get(sale.pk, 0), keys)
        for sale in _sales_in_redis():
            _FORGET_ATTEMPTS(sale.pk, buyer=buyer)
    forget_http_answers(containing=_as_field(buyer).encode())
    return traces


@contextlib.contextmanager
def _erasable(buyer: str) -> Iterator[tuple[list[Sale], list[Order], dict[int, int]]]:
    """Locks the sales that have a buyer's name. Gives those, the orders, and the units held."""
    for sale_id in set(_links_naming(buyer, Link.Kind.PLACES).values_list("sale", flat=True)):
        _store_places(sale_id)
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
        rejected_claims=_rejected_claims(buyer).count(),
        entries=Entry.objects.filter(buyer=buyer).count(),
        places=Place.objects.filter(buyer=buyer).count(),
        lost_orders=_losses(buyer).count(),
        block_entries=_block_entries(buyer).count(),
    )


def _links_naming(buyer: str, kind: str) -> QuerySet[Link]:
    return backlog.unsettled().filter(kind=kind, content__contains=backlog.as_in_a_link(buyer))


def _rejected_claims(buyer: str) -> QuerySet[RejectedClaim]:
    """What could not be read may spell the name as JSON does, or as Python does."""
    naming = Q()
    for spelling in (backlog.as_in_a_link(buyer), repr(buyer), repr(buyer.encode())):
        naming |= Q(content__contains=spelling)
    return RejectedClaim.objects.filter(naming)


def _losses(buyer: str) -> QuerySet[Loss]:
    return Loss.objects.filter(orders__contains=[{"buyer": buyer}])


def _block_entries(buyer: str) -> QuerySet[LogEntry]:
    kind = ContentType.objects.get_for_model(Block)
    return LogEntry.objects.filter(content_type=kind, object_repr=buyer[:200])


def _sales_in_redis() -> QuerySet[Sale]:
    return Sale.objects.published().filter(archived_at=None)


def _require_nothing_open(buyer: str, orders: list[Order], held: dict[int, int]) -> None:
    """Under an alias, the buyer's units would no longer count against their limit."""
    now = timezone.now()
    unpaid = {order.sale_id for order in orders if order.status == Status.PENDING}
    claims = backlog.claims_of(_links_naming(buyer, Link.Kind.PURCHASES))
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


def _erase_rows(buyer: str, alias: str, traces: Traces, sale_ids: list[int]) -> None:
    # A key or a reference often has the name in it.
    new_key = Concat(Value("erased:"), Cast("pk", CharField()))
    Order.objects.filter(pk__in=traces.order_ids).update(
        buyer=alias, idempotency_key=new_key, reference=""
    )
    Checkout.objects.filter(order__in=traces.order_ids).update(address="")
    Holding.objects.filter(sale__in=sale_ids, buyer=buyer).update(buyer=alias)
    CampaignHolding.objects.filter(campaign__sales__in=sale_ids, buyer=buyer).update(buyer=alias)
    StockMovement.objects.filter(sale__in=sale_ids, buyer=buyer).update(buyer=alias, reason="")
    if traces.block_id:
        Block.objects.filter(pk=traces.block_id).delete()
    _block_entries(buyer).update(object_repr="")
    for link in _rejected_claims(buyer):
        others = [claim for claim in backlog.readable_claims(link.content) if claim.buyer != buyer]
        link.content = backlog.set_claims(link, others).content if others else alias
        link.save()
    for loss in _losses(buyer):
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


def _store_places(sale_id: int) -> None:
    settle(sale_id, seconds=math.inf, kinds=[Link.Kind.PLACES])


def _erase_entries(buyer: str) -> None:
    """An entry in a published list stays there, so that the draw can still be checked."""
    theirs = Entry.objects.filter(buyer=buyer)
    theirs.filter(state=Entry.State.ENTERED, sale__draw_state=DrawState.OPEN).delete()
    theirs.filter(state=Entry.State.WAITING).update(state=Entry.State.WITHDRAWN)
    alias = Concat(Value(f"{ERASED}entry:"), Cast("pk", CharField()))
    theirs.update(buyer=alias, reference="", requirement="")


def _erase_events(buyer: str, alias: str) -> None:
    def erased(data: dict[str, Any]) -> dict[str, Any]:
        return data | {"buyer": alias, "reference": ""} if data["buyer"] == buyer else data

    outbox.lock_unpacking()
    for event in Event.objects.filter(body__contains=_as_field(buyer)):
        body = msgspec.json.decode(event.body)
        body["data"] = erased(body["data"])
        body["data"].pop("reason", None)
        Event.objects.filter(pk=event.pk).update(body=msgspec.json.encode(body).decode())
    for batch in EventBatch.objects.filter(orders__contains=_as_field(buyer)):
        more = msgspec.json.decode(batch.more)
        more.pop("reason", None)
        orders = [erased(order) for order in _EXACT.decode(batch.orders)]
        batch.orders, batch.more = (msgspec.json.encode(each).decode() for each in (orders, more))
        batch.save()


def _as_field(buyer: str) -> str:
    return '"buyer":' + msgspec.json.encode(buyer).decode()


@transaction.atomic
def erase_and_log(user: Any, *, buyer: str) -> Traces:
    """The reasons in the History of the buyer's orders go too, since they may name the buyer."""
    traces = erase_buyer(buyer=buyer)
    entries = LogEntry.objects.filter(content_type=ContentType.objects.get_for_model(Order))
    forget_reasons(entries.filter(object_id__in=map(str, traces.order_ids)))
    text = _("Its buyer was erased.")
    if traces.block_id:
        text = _("Its buyer was erased, which lifted their block.")
        log_action(user, Block(pk=traces.block_id), _("Unblocked."))
    log_actions(user, [Order(pk=pk) for pk in traces.order_ids], text)
    return traces
