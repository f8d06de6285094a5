"""Removes a buyer's name from both stores. Their orders stay, under an alias, with their money.

`find_traces` says what an erasure would remove, and `erase_buyer` what it did remove. Both refuse
while the buyer holds units that count against a limit. A block goes too, since it holds the name.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db.models import CharField, Q, QuerySet, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone
from django.utils.translation import gettext as _

from inventory import ledger
from inventory.common.errors import Code, Problem
from inventory.common.idempotency import forget_http_answers
from inventory.live import records, state
from inventory.locks import locked_sales
from inventory.models import Block, DrawState, Sale, StockMovement
from orders import batch_sql, upgrades
from orders.events import outbox
from orders.models import (
    ERASED,
    Checkout,
    Entry,
    Event,
    EventBatch,
    Holding,
    Order,
    RejectedClaim,
    Status,
)

_EXACT = msgspec.json.Decoder(float_hook=str)  # Amounts keep all their digits.


class Traces(NamedTuple):
    """Where PostgreSQL has a buyer's name. A place in a waiting room is only in Redis."""

    order_ids: tuple[int, ...] = ()
    block_id: int | None = None
    rejected_claims: int = 0
    entries: int = 0  # These are in raffles and on waiting lists.
    block_entries: int = 0  # Entries of the History, which outlast the block that they are about.

    @property
    def found(self) -> bool:
        return any(self)


def find_traces(*, buyer: str) -> Traces:
    if buyer.startswith(ERASED):
        return Traces()
    with _erasable(buyer) as (orders, _held):
        return _traces(buyer, orders)


def erase_buyer(*, buyer: str) -> Traces:
    """If it fails halfway, running it again completes it."""
    if buyer.startswith(ERASED):
        return Traces()
    with _erasable(buyer) as (orders, held):
        traces = _traces(buyer, orders)
        alias = f"{ERASED}{orders[0].pk if orders else 0}"
        _erase_rows(buyer, alias, traces, list(held))
        _erase_entries(buyer)
        _erase_events(buyer, alias)
        for sale in _sales_in_redis():
            keys = {order.pk: order.idempotency_key for order in orders if order.sale_id == sale.pk}
            state.erase(sale.pk, buyer, alias=alias, held=held.get(sale.pk, 0), keys=keys)
    forget_http_answers(containing=_as_field(buyer).encode())
    return traces


@contextlib.contextmanager
def _erasable(buyer: str) -> Iterator[tuple[list[Order], dict[int, int]]]:
    """Locks the sales of a buyer's orders and entries. Gives the orders, and the units held."""
    theirs = Order.objects.filter(buyer=buyer)
    sale_ids = theirs.values("sale").union(Entry.objects.filter(buyer=buyer).values("sale"))
    with locked_sales(Sale.objects.filter(pk__in=sale_ids)) as locked:
        orders = list(theirs.filter(sale__in=locked).order_by("pk"))
        bought = [sale for sale in locked if any(order.sale_id == sale.pk for order in orders)]
        held = {sale.pk: batch_sql.held_units(sale, [buyer]).get(buyer, 0) for sale in bought}
        _require_nothing_open(buyer, orders, held)
        yield orders, held


def _traces(buyer: str, orders: list[Order]) -> Traces:
    return Traces(
        order_ids=tuple(order.pk for order in orders),
        block_id=Block.objects.filter(buyer=buyer).values_list("pk", flat=True).first(),
        rejected_claims=_rejected_claims(buyer).count(),
        entries=Entry.objects.filter(buyer=buyer).count(),
        block_entries=_block_entries(buyer).count(),
    )


def _rejected_claims(buyer: str) -> QuerySet[RejectedClaim]:
    as_now, as_before = f" buyer={buyer!r},", upgrades.as_in_a_rejected_claim(buyer)
    return RejectedClaim.objects.filter(
        Q(content__contains=as_now) | Q(content__contains=as_before)
    )


def _block_entries(buyer: str) -> QuerySet[LogEntry]:
    kind = ContentType.objects.get_for_model(Block)
    return LogEntry.objects.filter(content_type=kind, object_repr=buyer[:200])


def _sales_in_redis() -> QuerySet[Sale]:
    return Sale.objects.published().filter(archived_at=None)


def _require_nothing_open(buyer: str, orders: list[Order], held: dict[int, int]) -> None:
    """Under an alias, the buyer's units would no longer count against their limit."""
    now = timezone.now()
    unpaid = {order.sale_id for order in orders if order.status == Status.PENDING}
    for sale in _sales_in_redis():
        units = held.get(sale.pk, 0)
        if sale.pk in held and state.is_loaded(sale.pk):
            ledger.apply_to_redis(sale.pk)
        has_claim = (records.held_units(sale.pk, [buyer])[0] or 0) > units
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
    StockMovement.objects.filter(sale__in=sale_ids, buyer=buyer).update(buyer=alias, reason="")
    if traces.block_id:
        Block.objects.filter(pk=traces.block_id).delete()
    _block_entries(buyer).update(object_repr="")
    _rejected_claims(buyer).update(content=alias)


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
