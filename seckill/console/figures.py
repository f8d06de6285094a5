"""A sale's live figures. They come from counters, so their cost does not grow with the orders."""

from django.core.cache import cache
from django.utils import timezone
from django.utils.translation import gettext as _
from redis import RedisError

from inventory import mirror
from inventory.card import Card
from inventory.models import Sale
from inventory.store.scripts import SaleMissing
from inventory.traffic import read_traffic
from orders.audit import audit_sale
from seckill.console.processes import missing_processes
from seckill.pages.words import STATE_NAMES

AUDIT_EVERY_S = 5  # It holds the sale's row for a moment.


def live_figures(sale: Sale) -> dict[str, object]:
    figures: dict[str, object] = {
        "stock": sale.stock,
        "awaiting": sale.sold - sale.paid,
        "paid": sale.paid,
        "returned": sale.returned,
    }
    left, traffic = sale.unsold, []
    try:
        reading = mirror.inspect(sale.pk)
        left, traffic = reading.left, read_traffic(sale.pk)
        figures |= {"left": left, "queued": reading.queued, "waiting": reading.waiting}
        figures["backlog"] = round(reading.backlog_age_ms / 1000, 1)
        broken = cache.get_or_set(
            f"verdict:{sale.pk}:{sale.mended}:{sale.rebuilds}",
            lambda: audit_sale(sale.pk, counters_only=True).broken,
            AUDIT_EVERY_S,
        )
    except (RedisError, SaleMissing):
        broken = [] if sale.archived_at else [_("Redis cannot serve this sale right now.")]
    holds = _("Archived.") if sale.archived_at else _("Redis and PostgreSQL agree.")
    return {
        "figures": figures,
        "state": STATE_NAMES[Card.of(sale).state(left, timezone.now())],
        "verdict": "; ".join(broken or [holds]),
        "holds": not broken,
        "warnings": missing_processes(),
        "traffic": traffic,
    }
