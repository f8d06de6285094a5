"""Gathers a sale's live figures, which its console asks for once a second.

They come from counters, so their cost does not grow with the orders.
"""

import time
from collections import Counter
from collections.abc import Mapping

from django.core.cache import cache
from django.db.models import Count, Q
from django.utils import timezone
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from redis import RedisError

from inventory.journal import backlog
from inventory.live import SaleMissing, state
from inventory.live.traffic import read_traffic
from inventory.models import Sale
from inventory.states import shown_state, state_of
from orders.audit import audit_sale
from orders.models import Entry, Order, Status
from seckill.monitoring.conditions import all_warnings
from seckill.pages.words import STATE_NAMES

DEMAND_EVERY_S = 10
AUDIT_EVERY_S = 5  # The verdict is cached, because an audit locks the sale's row for a moment.
SERIES = {
    "accepted": _("Accepted"),
    "replayed": _("Replayed"),
    "sold_out": _("Sold out"),
    "not_started": _("Too early"),
    "limit_reached": _("Limit reached"),
    "rate_limited": _("Rate limited"),
    "unavailable": _("Unavailable"),
    "other": _("Other refusals"),
}
# These entries have won, and their buyers can still be reminded to pay.
UNPAID_WINS = Q(
    state=Entry.State.WON, order_id__in=Order.objects.filter(status=Status.PENDING).values("pk")
)


def by_series(counts: Mapping[str, int]) -> Counter[str]:
    sums = Counter(dict.fromkeys(SERIES, 0))
    for outcome, count in counts.items():
        sums[outcome if outcome in (*SERIES, "ordered", "second") else "other"] += count
    return sums


def is_over(sale: Sale) -> bool:
    return not sale.draft and timezone.now() >= sale.closes_at


def has_entries(sale: Sale) -> bool:
    return bool(sale.draw_at or sale.waiting_list or sale.entries.exists())


def unpaid_wins_by_variant(sale: Sale) -> Counter[int]:
    unpaid = sale.entries.filter(UNPAID_WINS).values_list("variant").annotate(Count("pk"))
    return Counter(dict(unpaid))


def version_of(sale: Sale) -> str:
    """Returns a text that changes with whatever the console shows besides its live figures."""
    reported = (sale.settled, sale.paid, sale.sold, sale.refunded) if is_over(sale) else ()
    # Entries change no counter of their sale, so their table is read again as time passes.
    period = int(time.time() / DEMAND_EVERY_S) if has_entries(sale) and not is_over(sale) else 0
    return f"{sale.revision} {reported} {period}"


def state_in_words(sale: Sale, left: int) -> str:
    state = shown_state(sale, state_of(sale, left))
    if sale.paused and state in ("scheduled", "draft"):
        return f"{STATE_NAMES[state]} · {STATE_NAMES['paused']}"
    return str(STATE_NAMES[state])


def live_figures(sale: Sale) -> dict[str, object]:
    figures: dict[str, object] = {
        "stock": sale.stock,
        "awaiting": sale.unpaid,
        "paid": sale.paid,
        "returned": sale.returned,
    }
    for variant in sale.variants.all():
        figures |= {
            f"stock-{variant.number}": variant.stock,
            f"sold-{variant.number}": variant.sold,
        }
    claims = backlog.with_claims().filter(sale=sale)
    figures["queued"] = backlog.queued_units(claims).total()
    figures["backlog"] = round(backlog.backlogs(claims).get(sale.pk, backlog.Backlog()).age_s, 1)
    left, traffic = sale.unsold, []
    try:
        counters = state.read_counters(sale.pk)
        left, traffic = counters.left, read_traffic(sale.pk)
        figures |= {"left": left, "waiting": counters.waiting}
        figures |= {f"left-{number}": each for number, each in enumerate(counters.left_by_variant)}
        broken = cache.get_or_set(
            f"verdict:{sale.pk}:{sale.mended}:{sale.rebuilds}:{get_language()}",
            lambda: audit_sale(sale.pk, counters_only=True).broken,
            AUDIT_EVERY_S,
        )
    except (RedisError, SaleMissing):
        broken = (
            [] if sale.archived_at or sale.draft else [_("Redis cannot serve this sale right now.")]
        )
    all_is_well = _("Archived.") if sale.archived_at else _("Redis and PostgreSQL agree.")
    if sale.draft:
        all_is_well = _("Buyers cannot see a draft.")
    return {
        "figures": figures,
        "state": state_in_words(sale, left),
        "version": version_of(sale),
        "totals": by_series(
            {**dict(sale.answers.values_list("outcome", "count")), "ordered": sale.settled}
        ),
        "verdict": "; ".join(map(str, broken or [all_is_well])),
        "holds": not broken,
        "warnings": all_warnings(),
        "traffic": [+by_series(second) for second in traffic],
    }
