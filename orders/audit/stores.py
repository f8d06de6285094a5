"""These checks compare Redis with PostgreSQL: the units left, each buyer, and each purchase.

The first locks the sale's row, so that nothing is settled meanwhile, but only for about as long as
a worker does. The others read the whole sale, so the sweep leaves them to the audit and to
`seckill reconcile`.
"""

from collections import Counter

from django.db.models import Sum
from django.utils.translation import gettext as _

from inventory.database import in_pages, pages
from inventory.journal import backlog
from inventory.journal.links import read_head
from inventory.live import records, state
from inventory.live.filters import key_digest
from inventory.live.records import Win
from inventory.locks import locked_sale
from inventory.models import ERASED, Sale, Variant
from orders import batch_sql
from orders.models import Holding
from orders.reconciliation.rebuild import stored_purchases
from orders.reconciliation.reconcile import Comparison, compare

SUMS_AT_ONCE = 20  # Each is a sum over all of a campaign's sales, for which Redis stops.


def check_counter(sale_id: int) -> tuple[Sale, Comparison | None, list[str]]:
    with locked_sale(sale_id) as sale:
        if sale.archived_at or sale.draft:
            return sale, None, []
        found = compare(sale)
        counters = found.counters
        pending = sale.movements.filter(number__gt=counters.cursor, units__gt=0, is_kept=False)
        coming = dict(pending.values_list("variant").annotate(Sum("units")))
        variants = list(sale.variants.all())
    left, broken = dict(enumerate(counters.left_by_variant)), []
    for variant in variants:
        on_sale = left.get(variant.number, 0) + coming.get(variant.number, 0)
        broken += _check_variant(variant, on_sale, found.queued[variant.number])
    if counters.left != sum(left.values()):
        broken.append(_("wrong_sum: Redis's units left are not the sum of its variants'"))
    if found.is_forked:
        broken.append(_("forked: Redis's chain does not lead on from PostgreSQL's head"))
    if counters.accepted != sale.settled + found.claims:
        finding = _("lost_writes: Redis has accepted %d purchases, and PostgreSQL knows of %d")
        broken.append(finding % (counters.accepted, sale.settled + found.claims))
    if counters.cursor > sale.ledger_head:
        finding = _("ledger_ahead: Redis is at %d, of %d movements")
        broken.append(finding % (counters.cursor, sale.ledger_head))
    if not counters.keys_intact:
        broken.append(_("lost_keys: a key of this sale is gone from Redis"))
    return sale, found, broken


def _check_variant(variant: Variant, left: int, queued: int) -> list[str]:
    if left + queued == variant.free:
        return []
    name = "stranded" if left + queued < variant.free else "phantom_stock"
    finding = _("%d units are unsold, but Redis has %d left and %d queued")
    which = f" ({variant.sku})" if variant.sku else ""
    return [f"{name}: {finding % (variant.free, left, queued)}{which}"]


def check_allowances(sale_id: int) -> list[str]:
    """Finds suspects without the lock, so that settlement waits only while those are judged."""
    suspects = list(_differing_buyers(Sale.objects.get(pk=sale_id)))
    if not suspects:
        return []
    with locked_sale(sale_id) as sale:
        counters, before = state.read_counters_and_position(sale_id, None)
        moving = set(
            sale.movements.filter(number__gt=counters.cursor).values_list("buyer", flat=True)
        )
        expected: Counter[str] = Counter()
        counted: dict[str, int | None] = {}
        for buyers in in_pages(suspects):
            expected.update(batch_sql.held_units(sale, buyers))
            counted.update(zip(buyers, records.held_units(sale_id, buyers), strict=True))
        head = read_head(sale_id)
        _counters, after = state.read_counters_and_position(sale_id, None)
        # Whatever has left the tail by now is in the journal, where the lock keeps it.
        in_tail = {link.number: link for link in after.links_after(head.number, sale_id)}
        in_journal = {link.number: link for link in backlog.with_claims().filter(sale=sale)}
        for number, link in (in_tail | in_journal).items():
            for claim in backlog.readable_claims(link.content):
                expected[claim.buyer] += claim.quantity
                if number > before.number:
                    moving.add(claim.buyer)
    wrong = {buyer for buyer, units in counted.items() if (units or 0) != expected[buyer]}
    wrong -= moving
    finding = _("wrong_allowance: Redis miscounts the units of %d buyers")
    return [finding % len(wrong)] if wrong else []


def check_campaign_allowances(sale_id: int) -> list[str]:
    """Each sale's counts are compared with PostgreSQL's, and here their sums with those."""
    sale, wrong = Sale.objects.get(pk=sale_id), 0
    for page in in_pages(records.all_held_units(sale_id) if sale.campaign_id else ()):
        buyers = [buyer for buyer, _ in page]
        stored = batch_sql.held_in_campaign(sale, buyers)
        counted = zip(buyers, records.held_in_campaign(sale, buyers), strict=True)
        suspects = [buyer for buyer, units in counted if units != stored.get(buyer, 0)]
        for start in range(0, len(suspects), SUMS_AT_ONCE):
            wrong += records.count_missummed(sale, suspects[start : start + SUMS_AT_ONCE])
    finding = _("wrong_campaign_allowance: Redis miscounts the campaign's units of %d buyers")
    return [finding % wrong] if wrong else []


def check_buyers(sale_id: int) -> list[str]:
    checks = (check_allowances, check_campaign_allowances, check_purchases)
    return [finding for check in checks for finding in check(sale_id)]


def check_purchases(sale_id: int) -> list[str]:
    forgotten, unfiltered = 0, []
    winners = records.read_filter(sale_id)
    for stored in stored_purchases(Sale.objects.get(pk=sale_id)):
        page = stored.only([not buyer.startswith(ERASED) for buyer in stored.buyers])
        purchases = page.purchases()
        wins = records.replays(sale_id, purchases) if purchases else []
        for purchase, has_failed, win in zip(purchases, page.failed, wins, strict=True):
            digest = key_digest(purchase.key)
            own_win = Win(digest.hex(), purchase.order_id, purchase.quantity, purchase.variant)
            forgotten += not (win == own_win or has_failed)
            if digest not in winners:
                unfiltered.append(digest)
    broken = []
    if forgotten:
        broken.append(_("forgotten_orders: Redis would not replay %d orders") % forgotten)
    if unfiltered:
        winners = records.read_filter(sale_id)  # Some orders may be newer than the first copy.
    if missing := sum(digest not in winners for digest in unfiltered):
        broken.append(_("filter_gap: %d winning keys are not in the Bloom filter") % missing)
    return broken


def _differing_buyers(sale: Sale) -> set[str]:
    suspects = set()
    holdings = Holding.objects.filter(sale=sale, units__gt=0).values_list("buyer")
    for page in pages(holdings, "buyer"):
        buyers = [buyer for (buyer,) in page]
        counted = zip(buyers, records.held_units(sale.pk, buyers), strict=True)
        suspects |= {buyer for buyer, units in counted if units is None}
    for counts in map(dict, in_pages(records.all_held_units(sale.pk))):
        held = batch_sql.held_units(sale, counts)
        suspects |= {buyer for buyer, units in counts.items() if units != held.get(buyer, 0)}
    return suspects
