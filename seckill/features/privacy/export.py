"""Gathers all that is stored of a buyer, and nothing of anybody else.

Rows are given with all their columns, so a new column needs no change here.
"""

from typing import Any

import msgspec
from django.contrib.admin.models import LogEntry
from django.db.models import QuerySet

from inventory.journal import backlog
from inventory.models import Block, Link, Place, StockMovement
from orders.models import (
    CampaignHolding,
    Checkout,
    Entry,
    EventBatch,
    Holding,
    Notice,
    Order,
    Payment,
)
from seckill.console.history import describe
from seckill.features.privacy import erasure
from seckill.features.privacy.anonymising import events_of, history_of, orders_in
from seckill.features.privacy.callbacks import callbacks_of

# Whoever answers a buyer's request to be erased also answers their request for a copy.
PERMISSIONS = ["orders.erase_buyer", "orders.view_order"]


def export_buyer(*, buyer: str) -> dict[str, Any]:
    erasure.store_places_of(buyer)
    # What moves on meanwhile is read first where it comes from, so that it is not missed.
    links = erasure.links_naming(buyer, Link.Kind.PURCHASES) | _given_up(buyer)
    claims = [
        msgspec.structs.asdict(each) for each in backlog.claims_of(links) if each.buyer == buyer
    ]
    orders = list(Order.objects.filter(buyer=buyer).order_by("pk").values())
    ids = [order["id"] for order in orders]
    payments = Payment.objects.filter(order_id__in=ids)
    notices = Notice.objects.filter(payment_id__in=payments.values("payment_id"))
    sales = {order["sale_id"] for order in orders}
    lists = {
        "orders": [order | {"id": str(order["id"])} for order in orders],
        "claims": claims,
        "entries": _rows(Entry.objects.filter(buyer=buyer)),
        "places": _rows(Place.objects.filter(buyer=buyer)),
        "blocks": _rows(Block.objects.filter(buyer=buyer)),
        "payments": _rows(payments),
        "notices": _rows(notices | Notice.objects.filter(order_id__in=ids)),
        "checkouts": _rows(Checkout.objects.filter(order__in=ids)),
        "holdings": _rows(Holding.objects.filter(sale__in=sales, buyer=buyer)),
        "campaign_holdings": _rows(CampaignHolding.objects.filter(buyer=buyer)),
        "movements": _rows(StockMovement.objects.filter(sale__in=sales, order_id__in=ids)),
        "events": _events(buyer, ids),
        "history": list(map(_deed, history_of(Order, ids) | erasure.block_entries(buyer))),
        "refused_callbacks": [
            {"received_at": each.received_at, "reason": each.reason, "content": each.content}
            for each in callbacks_of(ids, buyer)
        ],
        "lost_orders": [
            order
            for loss in erasure.losses(buyer)
            for order in loss.orders
            if order["buyer"] == buyer
        ],
    }
    document = {name: list(map(_with_id_as_text, rows)) for name, rows in lists.items()}
    return msgspec.to_builtins({"buyer": buyer, "found": any(lists.values()), **document})


def _given_up(buyer: str) -> QuerySet[Link]:
    return Link.objects.filter(pk__in=erasure.rejected_claims(buyer))


def _rows(rows: QuerySet[Any]) -> list[dict[str, Any]]:
    return list(rows.order_by("pk").values())


def _events(buyer: str, order_ids: list[int]) -> list[dict[str, Any]]:
    batched = [
        {
            "type": batch.type,
            "timestamp": batch.created_at,
            "data": order | {"id": str(order["id"])} | msgspec.json.decode(batch.more),
        }
        for batch in EventBatch.objects.filter(orders__contains=erasure.as_field(buyer))
        for order in orders_in(batch)
        if order["buyer"] == buyer
    ]
    bodies = events_of(order_ids).order_by("pk").values_list("body", flat=True)
    return [*map(msgspec.json.decode, bodies), *batched]


def _deed(entry: LogEntry) -> dict[str, Any]:
    return {"at": entry.action_time, "about": entry.object_repr, "what": describe(entry)}


def _with_id_as_text(row: dict[str, Any]) -> dict[str, Any]:
    """An order's ID is too large for JavaScript's numbers."""
    return row | {"order_id": str(row["order_id"])} if row.get("order_id") else row
