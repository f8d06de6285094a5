"""What Redis remembers of each buyer and each purchase, against the order rows."""

from collections import Counter

from django.utils.translation import gettext as _

from inventory.database import pages
from inventory.live import claims, contents, state
from inventory.live.claims import batches
from inventory.live.flags import key_digest, read_filter
from inventory.locks import locked_sale
from inventory.models import Sale
from orders import batch_sql
from orders.models import ERASED, Holding
from orders.reconciliation.rebuild import purchases
from orders.settlement.already_settled import already_settled


def check_allowances(sale_id: int) -> list[str]:
    """Finds suspects without the lock, so that settlement waits only while those are judged."""
    suspects = list(_differing_buyers(Sale.objects.get(pk=sale_id)))
    if not suspects:
        return []
    with locked_sale(sale_id) as sale:
        cursor = state.read_counters(sale_id).cursor
        moving = set(sale.movements.filter(number__gt=cursor).values_list("buyer", flat=True))
        expected: Counter[str] = Counter()
        last_stream_id = "0"
        for batch in claims.read_all(sale_id):
            stored = {found.stream_id for found in already_settled(sale_id, batch)}
            for claim in batch:
                expected[claim.buyer] += 0 if claim.stream_id in stored else claim.quantity
            last_stream_id = batch[-1].stream_id
        wrong = set()
        for buyers in batches(suspects):
            expected.update(batch_sql.held_units(sale, buyers))
            counted = zip(buyers, contents.held_units(sale_id, buyers), strict=True)
            wrong |= {buyer for buyer, units in counted if (units or 0) != expected[buyer]}
        for batch in claims.read_all(sale_id, after=last_stream_id):
            moving |= {claim.buyer for claim in batch}
    wrong -= moving
    finding = _("wrong_allowance: Redis miscounts the units of %d buyers")
    return [finding % len(wrong)] if wrong else []


def check_purchases(sale_id: int) -> list[str]:
    forgotten, unfiltered = 0, []
    winners = read_filter(sale_id)
    stored = purchases(Sale.objects.get(pk=sale_id))
    for batch in batches(order for order in stored if not order.buyer.startswith(ERASED)):
        keys = contents.replays(sale_id, [(order.buyer, order.key) for order in batch])
        results = contents.results(sale_id, [order.order_id for order in batch])
        for order, key, result in zip(batch, keys, results, strict=True):
            replays = (
                key == (order.order_id, order.quantity, order.variant) or order.state != "ordered"
            )
            reports = result in ((order.state, order.buyer), ("queued", order.buyer))
            forgotten += not (replays and reports)
            if winners and key_digest(order.key) not in winners:
                unfiltered.append(key_digest(order.key))
    broken = []
    if forgotten:
        broken.append(_("forgotten_orders: Redis would not replay or report %d orders") % forgotten)
    winners = read_filter(sale_id)  # Some orders are newer than the first copy.
    if missing := winners and sum(digest not in winners for digest in unfiltered):
        broken.append(_("filter_gap: %d winning keys are not in the Bloom filter") % missing)
    return broken


def _differing_buyers(sale: Sale) -> set[str]:
    suspects = set()
    holdings = Holding.objects.filter(sale=sale, units__gt=0).values_list("buyer")
    for page in pages(holdings, "buyer"):
        buyers = [buyer for (buyer,) in page]
        counted = zip(buyers, contents.held_units(sale.pk, buyers), strict=True)
        suspects |= {buyer for buyer, units in counted if units is None}
    for batch in batches(contents.all_held_units(sale.pk)):
        counts = dict(batch)
        held = batch_sql.held_units(sale, counts)
        suspects |= {buyer for buyer, units in counts.items() if units != held.get(buyer, 0)}
    return suspects
