"""Orders the home page's sales: those under way, then the coming ones, then the ended ones."""

from datetime import datetime
from itertools import groupby
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Case, F, When
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from inventory.live.public_sale import stored_document
from inventory.models import DrawState, Sale
from seckill.api.public import listed_sales
from seckill.pages.words import STATE_NAMES

PAGE_SIZE = 48
UNDER_WAY, COMING, OVER = range(3)
_TITLES = {UNDER_WAY: _("Started"), COMING: _("Coming soon"), OVER: _("Ended")}


def page_of_sales(number: str | None) -> dict[str, object]:
    """Returns the template's context. A number that names no page gives a valid page."""
    now = timezone.now()
    staged = (
        listed_sales()
        .alias(closes=Coalesce("closed_at", "ends_at"))
        .annotate(
            stage=Case(
                When(closes__lte=now, then=OVER),
                When(starts_at__gt=now, then=COMING),
                default=UNDER_WAY,
            )
        )
    )
    soonest_if_coming = Case(When(stage=COMING, then=F("starts_at")))
    ordered = staged.order_by("stage", soonest_if_coming, "-starts_at", "pk")
    page = Paginator(ordered, PAGE_SIZE).get_page(number)
    groups = [
        {"title": _TITLES[stage], "starts_at": starts_at, "sales": list(map(_card, sales))}
        for (stage, starts_at), sales in groupby(page, _group_of)
    ]
    return {"page": page, "groups": groups}


def _group_of(sale: Any) -> tuple[int, datetime]:
    return sale.stage, sale.starts_at.replace(second=0, microsecond=0)


def _shown_state(sale: Sale, state: str) -> str:
    """A raffle is "on sale" only if its draw has left units over."""
    if not sale.draw_at or state not in ("open", "sold_out"):
        return state
    if sale.draw_state == DrawState.DRAWN:
        return "open" if state == "open" else "drawn"
    return "entering" if sale.draw_state == DrawState.OPEN else "drawing"


def _card(sale: Sale) -> dict[str, object]:
    document = stored_document(sale)
    is_reduced = sale.list_price is not None and sale.list_price > sale.price
    prices_differ = len({variant.price for variant in sale.variants.all()}) > 1
    return document | {
        "state_name": STATE_NAMES[_shown_state(sale, str(document["state"]))],
        "is_reduced": is_reduced,
        "prices_differ": prices_differ,
    }
