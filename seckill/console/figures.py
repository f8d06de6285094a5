"""A sale's live figures. They come from counters, so their cost does not grow with the orders."""

from django.core.cache import cache
from django.utils.translation import gettext as _
from redis import RedisError

from inventory.live import SaleMissing, state
from inventory.live.traffic import read_traffic
from inventory.models import Sale
from inventory.states import state_of
from orders.audit import audit_sale
from seckill.console.processes import missing_processes
from seckill.pages.words import STATE_NAMES

AUDIT_EVERY_S = 5  # It holds the sale's row for a moment.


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
    left, traffic = sale.unsold, []
    try:
        counters = state.read_counters(sale.pk)
        left, traffic = counters.left, read_traffic(sale.pk)
        figures |= {"left": left, "queued": counters.queued, "waiting": counters.waiting}
        figures |= {f"left-{number}": each.left for number, each in enumerate(counters.by_variant)}
        figures["backlog"] = round(counters.backlog_age_ms / 1000, 1)
        broken = cache.get_or_set(
            f"verdict:{sale.pk}:{sale.mended}:{sale.rebuilds}",
            lambda: audit_sale(sale.pk, counters_only=True).broken,
            AUDIT_EVERY_S,
        )
    except (RedisError, SaleMissing):
        broken = (
            [] if sale.archived_at or sale.draft else [_("Redis cannot serve this sale right now.")]
        )
    holds = _("Archived.") if sale.archived_at else _("Redis and PostgreSQL agree.")
    if sale.draft:
        holds = _("Buyers cannot see a draft.")
    return {
        "figures": figures,
        "state": STATE_NAMES[state_of(sale, left)],
        "verdict": "; ".join(broken or [holds]),
        "holds": not broken,
        "warnings": missing_processes(),
        "traffic": traffic,
    }
