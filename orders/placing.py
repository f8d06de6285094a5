"""The one way in which an order comes to exist.

Whoever calls this may believe that the units are free, but PostgreSQL decides. An order that passes
a buyer's limit or its variant's stock, or repeats a key, is stored as `failed`. Should the checks
in Python ever be wrong, the guarded update in `add_sold` and the tables' constraints still refuse.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial

from django.db import transaction
from django.db.models import Count

from inventory.common.order_log import log_step
from inventory.journal.backlog import Purchase
from inventory.locks import require_locked
from inventory.models import MAX_QUANTITY, Sale
from inventory.stock import add_sold
from orders import batch_sql, outbox
from orders.lifecycle import mark_paid
from orders.models import Entry, Failure, Source, Status

_INSERT = """
    INSERT INTO orders_order (id, buyer, idempotency_key, quantity, variant, reference, failure,
                              status, sku, amount, sale_id, currency, source, created_at, pay_by,
                              name, variant_name)
    SELECT order_id, buyer, key, quantity, variant, reference, failure,
           CASE failure WHEN '' THEN 'pending_payment' ELSE 'failed' END,
           sku, quantity * price, sale_id, %(currency)s, %(source)s,
           statement_timestamp(), statement_timestamp() + %(window)s,
           coalesce(nullif(%(title)s, ''), (SELECT name FROM inventory_goods WHERE id = %(goods)s)),
           inventory_variant.name
    FROM ROWS FROM (
        json_to_recordset(%(rows)s::json) AS (
            order_id bigint, buyer text, key text, quantity int, variant int, reference text),
        json_array_elements_text(%(failures)s::json)
    ) AS placed (order_id, buyer, key, quantity, variant, reference, failure)
    JOIN inventory_variant ON sale_id = %(sale)s AND number = variant"""


def place_orders(
    sale: Sale,
    purchases: Sequence[Purchase],
    *,
    made_at: datetime,
    source: Source = Source.PURCHASE,
) -> list[str]:
    """Stores an order for each purchase of a locked sale. Returns each one's failure, or ""."""
    require_locked(sale.pk)
    failures, granted = _judge(sale, purchases)
    is_bought = source == Source.PURCHASE
    window_s = sale.payment_window_seconds if is_bought else sale.offer_window_seconds
    batch_sql.query(
        _INSERT,
        purchases,
        failures=batch_sql.as_json(failures),
        sale=sale.pk,
        title=sale.title,
        goods=sale.goods_id,
        currency=sale.currency,
        source=source.value,
        window=timedelta(seconds=window_s),
    )
    batch_sql.add_holdings(sale, granted)
    placed = [each for each, failure in zip(purchases, failures, strict=True) if not failure]
    units: Counter[int] = Counter()
    for each in placed:
        units[each.variant] += each.quantity
    add_sold(sale, units)
    sale.settled, sale.finished_at = sale.settled + len(purchases), None
    if placed and not (sale.unsold or sale.sold_out_at):
        sale.sold_out_at = made_at
    sale.save(update_fields=["sold", "settled", "finished_at", "sold_out_at"])
    outbox.announce("order.created", [each.order_id for each in placed])
    for failure in set(failures) - {""}:
        failed = [
            each.order_id for each, its in zip(purchases, failures, strict=True) if its == failure
        ]
        transaction.on_commit(partial(log_step, f"order.failed: {failure}", failed))
    if is_bought and sale.variants.filter(has_waiters=True).exists():
        _end_entries_at_the_limit(sale, granted)
    if sale.price == 0:  # A sale's price is that of its cheapest variant, so some may be free.
        free = set(sale.variants.filter(price=0).values_list("number", flat=True))
        mark_paid(sale, [each.order_id for each in placed if each.variant in free])
    return failures


def campaign_allowances(sale: Sale, buyers: Iterable[str]) -> dict[str, int]:
    """Returns how many more units each buyer may have in the sale's campaign."""
    allowed = dict.fromkeys(buyers, limit := sale.campaign_limit or MAX_QUANTITY)
    held = batch_sql.held_in_campaign(sale, allowed) if sale.campaign_limit else {}
    return allowed | {buyer: limit - units for buyer, units in held.items()}


def allowances(sale: Sale, buyers: Iterable[str]) -> dict[str, int]:
    """Returns how many more units each buyer may have, by the sale's limits and its campaign's."""
    in_campaign = campaign_allowances(sale, buyers)
    held = batch_sql.held_units(sale, in_campaign)
    allowed = {
        buyer: min(most, sale.per_buyer_limit - held.get(buyer, 0))
        for buyer, most in in_campaign.items()
    }
    if held and sale.max_holds_per_buyer:
        placed = sale.orders.filter(buyer__any=list(held)).exclude(status=Status.FAILED)
        counts = placed.values_list("buyer").annotate(Count("pk"))
        allowed |= {buyer: 0 for buyer, count in counts if count >= sale.max_holds_per_buyer}
    return allowed


def _end_entries_at_the_limit(sale: Sale, buyers: Iterable[str]) -> None:
    """A buyer who can have no more is told so now, and stands in nobody's way."""
    full = [buyer for buyer, units in allowances(sale, buyers).items() if not units]
    theirs = sale.entries.filter(buyer__any=full, state=Entry.State.WAITING)
    theirs.update(state=Entry.State.LOST)


def _judge(sale: Sale, purchases: Sequence[Purchase]) -> tuple[list[str], Counter[str]]:
    """Returns each purchase's failure, if any, and the units that each buyer is granted."""
    in_campaign = campaign_allowances(sale, (each.buyer for each in purchases))
    held = batch_sql.held_units(sale, in_campaign)
    returning = [each for each in purchases if each.buyer in held]
    used_keys = batch_sql.used_keys(sale.pk, returning)
    unsold = list(sale.free_by_variant)
    failures: list[str] = []
    granted: Counter[str] = Counter()
    for each in purchases:
        buyer, quantity = each.buyer, each.quantity
        allowed = min(in_campaign[buyer], sale.per_buyer_limit - held.get(buyer, 0))
        if (buyer, each.key) in used_keys:
            failures.append(Failure.DUPLICATE.value)
        elif granted.get(buyer, 0) + quantity > allowed:
            failures.append(Failure.LIMIT_REACHED.value)
        elif quantity > unsold[each.variant]:
            failures.append(Failure.SOLD_OUT.value)
        else:
            failures.append("")
            used_keys.add((buyer, each.key))
            granted[buyer] += quantity
            unsold[each.variant] -= quantity
    return failures, granted
