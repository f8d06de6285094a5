"""This check compares the units left and queued in Redis with those unsold in PostgreSQL.

It locks the sale's row, so that nothing is settled meanwhile, but only for about as long as a
worker does.
"""

from django.db.models import Sum
from django.utils.translation import gettext as _

from inventory.live import claims, state
from inventory.live.state import Counters, VariantCounters
from inventory.locks import locked_sale
from inventory.models import Sale, Variant
from orders.settlement.already_settled import failures_of_stored


def check_counter(sale_id: int) -> tuple[Sale, Counters | None, list[str]]:
    with locked_sale(sale_id) as sale:
        if sale.archived_at or sale.draft:
            return sale, None, []
        counters, head = state.read_counters_and_head(sale_id, head_bytes=claims.PAGE_BYTES)
        # What is on its way: claims stored but not yet deleted, movements not yet applied.
        stored = failures_of_stored(sale_id, claims.claims_in(head))
        pending = sale.movements.filter(number__gt=counters.cursor, units__gt=0, is_kept=False)
        coming = dict(pending.values_list("variant").annotate(Sum("units")))
        variants = list(sale.variants.all())
    counted, broken = dict(enumerate(counters.by_variant)), []
    for variant in variants:
        found = counted.get(variant.number, VariantCounters(left=0, queued=0))
        done = sum(claim.quantity for claim in stored if claim.variant == variant.number)
        broken += _check_variant(
            variant, found.left + coming.get(variant.number, 0), found.queued - done
        )
    is_sum = counters.left == sum(each.left for each in counters.by_variant)
    # A new variant's units may reach Redis just before its settings do.
    if counters.revision == sale.revision and not is_sum:
        broken.append(_("wrong_sum: Redis's units left are not the sum of its variants'"))
    settled = counters.settled + len(stored)
    if settled != sale.settled:
        finding = _("lost_writes: Redis has settled %d claims, PostgreSQL %d")
        broken.append(finding % (settled, sale.settled))
    if counters.revived != sale.revived:
        finding = _("lost_writes: Redis has revived %d orders, PostgreSQL %d")
        broken.append(finding % (counters.revived, sale.revived))
    if counters.cursor > sale.ledger_head:
        finding = _("ledger_ahead: Redis is at %d, of %d movements")
        broken.append(finding % (counters.cursor, sale.ledger_head))
    if not counters.keys_intact:
        broken.append(_("lost_keys: a key of this sale, or a queued claim, is gone from Redis"))
    return sale, counters, broken


def _check_variant(variant: Variant, left: int, queued: int) -> list[str]:
    if left + queued == variant.free:
        return []
    name = "stranded" if left + queued < variant.free else "phantom_stock"
    finding = _("%d units are unsold, but Redis has %d left and %d queued")
    which = f" ({variant.sku})" if variant.sku else ""
    return [f"{name}: {finding % (variant.free, left, queued)}{which}"]
