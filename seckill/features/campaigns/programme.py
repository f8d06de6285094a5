"""Describes a campaign for buyers: each sale once, and each slot with how its sales stand in it.

It takes two queries, however many sales and variants there are. It has no clock in it, so its ETag
stays the same for as long as a crowd only waits.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from django.db.models import F, Max, Sum
from django.shortcuts import get_object_or_404
from django.utils import timezone

from inventory.common.money import format_amount
from inventory.models import Campaign, Sale, Sales
from inventory.slots import Slot, count_ended, withheld
from inventory.states import public_state


def shown_sales() -> Sales:
    return Sale.objects.published().real()


def shown_campaign(campaign_id: int) -> Campaign:
    """A campaign is as secret as its drafts, until one of its sales is published."""
    with_sales = shown_sales().filter(campaign=campaign_id).values("campaign")
    return get_object_or_404(Campaign, pk__in=with_sales)


def slots_of(sale: Sale) -> list[Slot]:
    return sale.slots or [Slot(sale.starts_at.astimezone(UTC), sale.ends_at.astimezone(UTC))]


def programme_of(campaign: Campaign) -> dict[str, Any]:
    sales = (
        shown_sales()
        .filter(campaign=campaign)
        .select_related("goods")
        .defer("goods__description")
        .annotate(
            free=F("stock") - F("sold") - Sum("variants__kept"),
            highest_price=Max("variants__price"),
        )
        .order_by("pk")
    )
    now, by_times = timezone.now(), defaultdict(list)
    for sale in sales:
        for slot, share in _shares_of(sale, now):
            by_times[slot.starts_at, slot.ends_at].append(share)
    return {
        "id": campaign.pk,
        "name": campaign.name,
        "per_buyer_limit": campaign.per_buyer_limit,
        "slots": [
            {"starts_at": starts_at, "ends_at": ends_at, "sales": shares}
            for (starts_at, ends_at), shares in sorted(by_times.items())
        ],
        "sales": list(map(_describe, sales)),
    }


def _shares_of(sale: Any, now: datetime) -> Iterator[tuple[Slot, dict[str, object]]]:
    slots = slots_of(sale)
    current, held = count_ended(slots, now), withheld(slots, sale.stock)
    for index, slot in enumerate(slots):
        released = (held[index - 1] if index else sale.stock) - held[index]
        # A slot that releases nothing of its own sells what the earlier ones have left.
        stock = released or sale.stock - held[index]
        remaining = max(0, sale.free - held[index])
        if index < current or now >= sale.closes_at:
            state, remaining = "ended", 0
        elif index > current:
            state, remaining = "scheduled", min(remaining, stock)
        else:
            state = public_state(sale, remaining, now)
        figures = {"remaining": remaining, "stock": max(stock, remaining)}
        yield slot, {"id": sale.pk, "state": state, **figures}


def _describe(sale: Any) -> dict[str, object]:
    list_price = sale.list_price
    return {
        "id": sale.pk,
        "name": sale.name,
        "picture_url": sale.goods.picture_url,
        "price": format_amount(sale.price, sale.currency),
        "prices_differ": sale.highest_price > sale.price,
        "list_price": None if list_price is None else format_amount(list_price, sale.currency),
        "currency": sale.currency,
        "presale": sale.required_claim is not None,
        "entry": sale.entry,
        "paused": sale.paused,
        "draw_at": sale.draw_at and sale.draw_at.astimezone(UTC),
        "draw_state": sale.draw_state if sale.draw_at else None,
    }
