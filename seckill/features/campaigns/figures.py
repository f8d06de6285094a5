"""Gathers the live figures of a campaign's console, in a few queries for any number of sales.

They come from PostgreSQL's counters and its journal, so they go on while Redis is down.
"""

import contextlib
import zlib
from collections import Counter, defaultdict
from decimal import Decimal
from typing import Any

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import F, OuterRef, Subquery, Sum
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from redis import RedisError

from inventory.common.money import format_amount
from inventory.journal import backlog
from inventory.live import state
from inventory.models import AnswerCount, Campaign, Sale, Variant
from inventory.slots import count_ended
from orders.models import Order, Status
from seckill.console.figures import by_series, is_over, state_in_words
from seckill.monitoring.conditions import all_warnings

COLUMNS = {
    "left": _("Left"),
    "queued": _("Queued"),
    "awaiting": _("Awaiting payment"),
    "paid": _("Paid"),
    "returned": _("Returned"),
    "stock": _("Stock"),
}


def sales_of(campaign: Campaign) -> list[Any]:
    """One statement reads the counters and the journal, so no unit is counted in both."""
    claims = backlog.with_claims().filter(sale=OuterRef("pk"))
    variants = Variant.objects.filter(sale=OuterRef("pk")).order_by().values("sale")
    sales = Sale.objects.filter(campaign=campaign).with_free_by_variant().select_related("goods")
    return list(
        sales.order_by("starts_at", "pk").annotate(
            claimed=ArraySubquery(claims.values("units")),
            worth=Subquery(variants.annotate(worth=Sum(F("price") * F("sold"))).values("worth")),
        )
    )


def version_of(campaign: Campaign, sales: list[Sale]) -> str:
    """The number changes with the page's layout, and what follows it with the revenue."""
    rows = [(sale.pk, sale.revision, is_over(sale)) for sale in sales]
    layout = zlib.crc32(repr((campaign.name, campaign.per_buyer_limit, rows)).encode())
    return f"{layout} {zlib.crc32(repr([sale.paid for sale in sales]).encode())}"


def revenue_of(sales: list[Sale]) -> dict[str, str]:
    """This reads every paid order, so it is no part of the figures of each second."""
    published = [sale for sale in sales if not sale.draft]
    paid = Order.objects.filter(sale__in=published, status=Status.PAID)
    sums = dict(paid.values_list("sale__currency").annotate(Sum("amount")))
    currencies = sorted({sale.currency for sale in published})
    return {each: format_amount(sums.get(each, Decimal()), each) for each in currencies}


def live_figures(campaign: Campaign) -> dict[str, object]:
    sales = sales_of(campaign)
    figures: dict[str, object] = {}
    totals, states = Counter(dict.fromkeys(COLUMNS, 0)), Counter[str]()
    worth: defaultdict[str, Decimal] = defaultdict(Decimal)
    for sale in sales:
        counts = _counts_of(sale)
        words = state_in_words(sale, sale.unsold - counts["queued"])
        states[words] += 1
        row = counts | {"state": words, "time": _time_of(sale)}
        figures |= {f"{name}-{sale.pk}": value for name, value in row.items()}
        if not sale.draft:
            totals.update(counts)
            worth[sale.currency] += sale.worth
    answers = AnswerCount.objects.filter(sale__campaign=campaign).values_list("outcome")
    requests = by_series(dict(answers.annotate(Sum("count"))))
    figures |= totals
    figures |= {f"requests-{name}": count for name, count in requests.items()}
    figures |= {f"worth-{each}": format_amount(amount, each) for each, amount in worth.items()}
    is_served = _is_served(sales)
    return {
        "figures": figures,
        "state": " / ".join(f"{words} {count}" for words, count in states.items()),
        "version": version_of(campaign, sales),
        "verdict": "" if is_served else _("Redis cannot serve this campaign right now."),
        "holds": is_served,
        "warnings": all_warnings(),
    }


def _counts_of(sale: Any) -> dict[str, int]:
    queued = backlog.count_units(sale.claimed).total()
    return {
        "left": sum(sale.free_by_variant) - queued,
        "queued": queued,
        "awaiting": sale.unpaid,
        "paid": sale.paid,
        "returned": sale.returned,
        "stock": sale.stock,
    }


def _time_of(sale: Sale) -> str:
    """Of a sale with slots, this shows the one that is running, or else the next or the last."""
    start, end, place = sale.starts_at, sale.closes_at, ""
    if sale.slots and not sale.closed_at:
        index = min(count_ended(sale.slots, timezone.now()), len(sale.slots) - 1)
        start, end = sale.slots[index].starts_at, sale.slots[index].ends_at
        place = f" ({index + 1}/{len(sale.slots)})"
    start, end = timezone.localtime(start), timezone.localtime(end)
    until = f"{end:%H:%M}" if end.date() == start.date() else f"{end:%Y-%m-%d %H:%M}"
    return f"{start:%Y-%m-%d %H:%M} – {until}{place}"


def _is_served(sales: list[Sale]) -> bool:
    """A campaign's sales are on one server, and are rebuilt together. So one stands for all."""
    sale = next((each for each in sales if each.is_in_redis and not is_over(each)), None)
    with contextlib.suppress(RedisError):
        return sale is None or state.is_loaded(sale.pk)
    return False
