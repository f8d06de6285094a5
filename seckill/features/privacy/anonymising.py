"""Takes what is personal out of orders and entries, and out of every row that belongs to them.

An erasure and retention differ in whom they choose, and share these steps. No count, state or
amount changes here.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db.models import CharField, Model, Q, QuerySet, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast, Concat

from inventory.models import ERASED, StockMovement
from orders import batch_sql, outbox
from orders.models import (
    EVENT_ORDER,
    CampaignHolding,
    Checkout,
    Entry,
    Event,
    EventBatch,
    Holding,
    Order,
)
from seckill.console.history import forget_reasons

_EXACT = msgspec.json.Decoder(float_hook=str)  # Amounts keep all their digits.
_SET_BODIES = """
    UPDATE orders_event SET body = new->>1 FROM jsonb_array_elements(%(rows)s::jsonb) AS new
    WHERE id = (new->>0)::bigint"""


def aliases_of(orders: Sequence[Order]) -> dict[str, str]:
    """A buyer is called after the first of these orders that is theirs."""
    return {order.buyer: f"{ERASED}{order.pk}" for order in reversed(orders)}


def anonymise_orders(orders: Sequence[Order], *, batches: QuerySet[EventBatch]) -> None:
    """`orders` are all that their buyers have in some locked sales, and in those sales' campaigns.

    `batches` must include each batch of events that has one of them.
    """
    aliases = aliases_of(orders)
    order_ids, sale_ids = [each.pk for each in orders], {each.sale_id for each in orders}
    alias = RawSQL("%s::jsonb ->> buyer", [batch_sql.as_json(aliases)])
    theirs = Q(buyer__any=list(aliases))
    # A key, a reference or a link often has the name in it.
    Order.objects.filter(pk__any=order_ids).update(
        buyer=alias, idempotency_key=_numbered("erased:"), reference="", address=None
    )
    Checkout.objects.filter(order__in=order_ids).update(address="", return_url="", url="", error="")
    Holding.objects.filter(theirs, sale__in=sale_ids).update(buyer=alias)
    CampaignHolding.objects.filter(theirs, campaign__sales__in=sale_ids).update(buyer=alias)
    movements = StockMovement.objects.filter(sale__in=sale_ids)
    movements.filter(theirs | Q(order_id__any=order_ids)).exclude(reason="").update(reason="")
    movements.filter(theirs).update(buyer=alias)
    forget_reasons(history_of(Order, order_ids))
    _anonymise_events({each.pk: aliases[each.buyer] for each in orders}, batches)


def anonymise_entries(entries: QuerySet[Entry]) -> None:
    """Each entry stays, since the report counts it and a published draw may list it."""
    alias = _numbered(f"{ERASED}entry:")
    entries.update(buyer=alias, reference="", requirement="", email="", language="")


def history_of(model: type[Model], keys: Iterable[int]) -> QuerySet[LogEntry]:
    kind = ContentType.objects.get_for_model(model)
    return LogEntry.objects.filter(content_type=kind, object_id__any=[str(key) for key in keys])


def events_of(order_ids: Collection[int]) -> QuerySet[Event]:
    return Event.objects.alias(order=EVENT_ORDER).filter(order__any=list(order_ids))


def orders_in(batch: EventBatch) -> list[dict[str, Any]]:
    return _EXACT.decode(batch.orders)


def _numbered(prefix: str) -> Concat:
    return Concat(Value(prefix), Cast("pk", CharField()))


def _anonymise_events(aliases: Mapping[int, str], batches: QuerySet[EventBatch]) -> None:
    def anonymous(order: dict[str, Any]) -> dict[str, Any]:
        blanks = {"buyer": aliases.get(int(order["id"])), "reference": "", "address": None}
        if not blanks["buyer"]:
            return order
        return {name: blanks.get(name, value) for name, value in order.items() if name != "reason"}

    outbox.lock_unpacking()
    bodies = []
    for pk, text in events_of(aliases.keys()).values_list("pk", "body"):
        body = msgspec.json.decode(text)
        bodies.append((pk, batch_sql.as_json(body | {"data": anonymous(body["data"])})))
    batch_sql.query(_SET_BODIES, bodies)
    for batch in batches:
        orders, more = orders_in(batch), msgspec.json.decode(batch.more)
        if any(order["id"] in aliases for order in orders):
            more.pop("reason", None)
            batch.orders = batch_sql.as_json(list(map(anonymous, orders)))
            batch.more = batch_sql.as_json(more)
            batch.save()
