"""Orders the home page's sales: those under way, then the coming ones, then the ended ones."""

from collections import defaultdict
from datetime import datetime
from itertools import groupby
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Case, F, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from inventory.live.public_sale import stored_document
from inventory.models import Campaign, Sale, Sales
from inventory.slots import count_ended
from inventory.states import shown_state
from seckill.api.public import listed_sales
from seckill.pages.words import STATE_NAMES

PAGE_SIZE = 48
UNDER_WAY, COMING, OVER = range(3)
_TITLES = {UNDER_WAY: _("Started"), COMING: _("Coming soon"), OVER: _("Ended")}


def page_of_sales(number: str | None) -> dict[str, object]:
    """Returns the template's context. A number that names no page gives a valid page."""
    now = timezone.now()
    sales = listed_sales().alias(closes=Coalesce("closed_at", "ends_at"))
    not_over = sales.filter(closes__gt=now)
    staged = sales.annotate(opens=_start_of_the_slot(not_over, now)).annotate(
        stage=Case(
            When(closes__lte=now, then=OVER),
            When(opens__gt=now, then=COMING),
            default=UNDER_WAY,
        )
    )
    soonest_if_coming = Case(When(stage=COMING, then=F("opens")))
    latest = Case(When(stage=OVER, then=F("closes")), default=F("opens")).desc()
    ordered = staged.order_by("stage", soonest_if_coming, latest, "pk")
    page = Paginator(ordered, PAGE_SIZE).get_page(number)
    groups = [
        {"title": _TITLES[stage], "starts_at": starts_at, "sales": list(map(_card, group))}
        for (stage, starts_at), group in groupby(page, _group_of)
    ]
    campaigns = Campaign.objects.filter(pk__in=not_over.values("campaign")).order_by("pk")
    return {"page": page, "groups": groups, "campaigns": campaigns}


def _start_of_the_slot(not_over: Sales, now: datetime) -> Case:
    """Gives each sale the start of its running or next slot, or else its own."""
    by_start = defaultdict(list)
    for pk, slots in (
        not_over.filter(starts_at__lte=now).exclude(slots=[]).values_list("pk", "slots")
    ):
        by_start[slots[count_ended(slots, now)].starts_at].append(pk)
    starts = (When(pk__in=pks, then=Value(start)) for start, pks in by_start.items())
    return Case(*starts, default=F("starts_at"))


def _group_of(sale: Any) -> tuple[int, datetime | None]:
    return sale.stage, None if sale.stage == OVER else sale.opens.replace(second=0, microsecond=0)


def _card(sale: Sale) -> dict[str, object]:
    document = stored_document(sale)
    is_reduced = sale.list_price is not None and sale.list_price > sale.price
    prices_differ = len({variant.price for variant in sale.variants.all()}) > 1
    state = shown_state(sale, str(document["state"]))
    return document | {
        "state": state,
        "state_name": STATE_NAMES[state],
        "is_reduced": is_reduced,
        "prices_differ": prices_differ,
    }
