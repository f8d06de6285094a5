"""The outbox stores the events that the shop is to hear of, and does so in two steps.

A transition writes one row for all of its orders, inside its own transaction. Whoever needs the
events later unpacks those rows, one process at a time. So settlement pays for one statement, and
events get their IDs in the order in which they become visible: none can turn up behind a reader.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Now

from inventory.common.order_log import log_step
from inventory.database import PAGE_ROWS
from inventory.live.public_sale import stored_document
from inventory.locks import bounded_transaction, take_named_lock
from inventory.models import Sale
from orders import batch_sql
from orders.documents import (
    OrderFacts,
    PaymentFacts,
    order_columns,
    order_document,
    payment_document,
)
from orders.models import Event, EventBatch, Payment

TYPES = {
    "order.created": "A purchase became an order.",
    "order.paid": "It was paid, or was free. This may follow order.expired.",
    "order.cancelled": "Its buyer or an operator cancelled it.",
    "order.expired": "It was not paid in time.",
    "order.extended": "It has a later pay_by.",
    "order.address_changed": "Its address was given or corrected, perhaps after its payment.",
    "order.refunded": "Its money was given back.",
    "order.partly_refunded": "A part of its money or its units was given back. It is still paid.",
    "order.refund_due": "A payment could not be applied, or its refund failed. It is owed back.",
    "order.disputed": "A dispute over its payment was opened, won or lost.",
}
SALE_TYPES = {
    "sale.started": "The sale has started.",
    "sale.drawn": "The raffle has been drawn. Its winners' orders follow.",
    "sale.ended": "The sale has ended.",
    "sale.settled": "Nothing of the sale is open any more, so its unsold units can be handed back.",
}
KEEP = timedelta(days=7)

# All of the orders are of one sale, which is looked up once. The shop hears of no rehearsal's.
_THEIR_SALE = "(SELECT sale_id FROM orders_order WHERE id = %(first)s)"
_ANNOUNCE = f"""
    INSERT INTO orders_eventbatch (type, orders, more, is_for_webhook)
    SELECT %(type)s, coalesce(json_agg(found)::text, '[]'), %(more)s, %(is_for_webhook)s
    FROM jsonb_array_elements_text(%(rows)s::jsonb) AS wanted, LATERAL (
        SELECT {order_columns(_THEIR_SALE)} {{payment}} FROM orders_order
        WHERE id = wanted::bigint LIMIT 1) AS found
    HAVING NOT EXISTS (SELECT FROM inventory_sale WHERE id = {_THEIR_SALE} AND is_rehearsal)"""
_APPLIED_PAYMENT = f""", (
    SELECT to_json(applied) FROM (
        SELECT {", ".join(PaymentFacts.__struct_fields__)} FROM orders_payment
        WHERE order_id = orders_order.id AND state = 'applied') AS applied) AS payment"""
_INSERT_EVENTS = """
    INSERT INTO orders_event (message_id, type, body, state, due_at, attempts, last_error)
    SELECT gen_random_uuid(), event->>0, event->>1, event->>2, (event->>3)::timestamptz, 0, ''
    FROM jsonb_array_elements(%(rows)s::jsonb) AS event"""


class _Announced(OrderFacts):
    payment: PaymentFacts | None = None  # An `order.paid` has this, unless the order was free.


def announce(event_type: str, order_ids: list[int], more: Mapping[str, Any] | None = None) -> None:
    if order_ids:
        transaction.on_commit(partial(log_step, event_type, order_ids))
        batch_sql.query(
            _ANNOUNCE.format(payment=_APPLIED_PAYMENT if event_type == "order.paid" else ""),
            order_ids,
            first=order_ids[0],
            type=event_type,
            more=batch_sql.as_json(more or {}),
            is_for_webhook=bool(settings.SECKILL_WEBHOOK_URL),
        )


def announce_payment(event_type: str, payment: Payment, why: Mapping[str, str] = {}) -> None:
    announce(event_type, [payment.order_id], {"payment": payment_document(payment), **why})


def lock_unpacking() -> None:
    """Keep other processes from unpacking batches until the caller's transaction ends."""
    take_named_lock("unpack_events")


def unpack(*, at_least: int = PAGE_ROWS) -> None:
    """Turn the oldest batches into events, until `at_least` are new or no batch is left."""
    if not EventBatch.objects.exists():
        return
    with bounded_transaction():
        lock_unpacking()
        events: list[tuple[object, ...]] = []
        while len(events) < at_least and (batches := list(EventBatch.objects.order_by("pk")[:8])):
            events += [event for batch in batches for event in _events_of(batch)]
            EventBatch.objects.filter(pk__in=[batch.pk for batch in batches]).delete()
        batch_sql.query(_INSERT_EVENTS, events)


def time_of(event: Event) -> datetime:
    """Read when the event happened from its body, since `due_at` moves with each attempt."""
    return msgspec.convert(msgspec.json.decode(event.body)["timestamp"], datetime)


def forget_old_events(*, now: datetime) -> None:
    """Delete the events that are older than KEEP, except pending and failed webhooks."""
    done = (Event.State.DELIVERED, Event.State.UNSENT)
    Event.objects.filter(state__in=done, due_at__lt=now - KEEP).delete()
    with bounded_transaction():
        lock_unpacking()
        EventBatch.objects.filter(is_for_webhook=False, created_at__lt=now - KEEP).delete()


def _document(order: _Announced) -> dict[str, Any]:
    paid_by = {"payment": payment_document(order.payment)} if order.payment else {}
    return order_document(order) | paid_by


def _events_of(batch: EventBatch) -> Iterator[tuple[object, ...]]:
    more = msgspec.json.decode(batch.more)
    orders = msgspec.json.decode(batch.orders, type=list[_Announced])
    state = Event.State.PENDING if batch.is_for_webhook else Event.State.UNSENT
    # An event without an order is about a sale, or about a payment whose order does not exist.
    unknown = {"id": more["payment"]["order_id"]} if "payment" in more else {}
    for document in list(map(_document, orders)) or [unknown]:
        body = {"type": batch.type, "timestamp": batch.created_at, "data": document | more}
        yield batch.type, batch_sql.as_json(body), state.value, batch.created_at


_HAS_ENDED = Q(closed_at__isnull=False) | Q(ends_at__lte=Now())
# A sale that an operator ends before its start has never started.
_HAS_STARTED = Q(starts_at__lte=Now()) & (Q(closed_at=None) | Q(closed_at__gt=F("starts_at")))


def announce_sale(event_type: str, sale: Sale) -> None:
    if settings.SECKILL_SALE_EVENTS:
        more = batch_sql.as_json(stored_document(sale))
        is_for_webhook = bool(settings.SECKILL_WEBHOOK_URL)
        EventBatch.objects.create(
            type=event_type, orders="[]", more=more, is_for_webhook=is_for_webhook
        )


def announce_starts_and_ends() -> None:
    """A sale starts and ends by the clock, so beat looks for those moments.

    It notes them with or without SECKILL_SALE_EVENTS, so that turning it on announces nothing old.
    """
    unended = Sale.objects.published().exclude(announced="ended")
    for word, due in (("started", Q(_HAS_STARTED, announced="")), ("ended", _HAS_ENDED)):
        with transaction.atomic():
            free = unended.filter(due).select_for_update(skip_locked=True, no_key=True)
            sales = list(free.order_by("pk")[:PAGE_ROWS])
            for sale in sales:
                announce_sale(f"sale.{word}", sale)
            Sale.objects.filter(pk__in=[sale.pk for sale in sales]).update(announced=word)
