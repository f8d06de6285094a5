"""Notices that PostgreSQL has lost commits, as after a restore or a failover to a lagging replica.

Redis hears of a link or a movement only after its commit. So if it has heard of one that PostgreSQL
lacks, buyers may have been told "yes" for units that now look unsold, and paid orders may look
unpaid. Only an operator can put that right, so the sale waits for one.
"""

import json
import logging
from collections.abc import Iterable, Iterator

from inventory.database import in_pages, next_id, skip_ids
from inventory.idempotency import forget_http_answers
from inventory.journal import backlog, links
from inventory.live import chain, records, state
from inventory.locks import locked_chain
from inventory.models import Campaign, Goods, Link, Sale
from inventory.saving import save_settings
from orders import batch_sql
from orders.models import Event, Loss, Payment

logger = logging.getLogger(__name__)

# The shop still knows the lost rows by their IDs, so new rows start well past them.
ID_GAPS = dict.fromkeys((Campaign, Goods, Sale), 10**5) | dict.fromkeys((Payment, Event), 10**9)


def notice_loss(*, sale_id: int) -> None:
    """If the sale's chain has lost commits, this pauses its sales, and lists their lost orders."""
    with locked_chain(sale_id) as (_, sales):
        if not any(map(chain.has_lost_commits, sales)):
            return
        links.restart(sale_id, after=chain.last_committed(sale_id))
        for sale in sales:
            state.close(sale.pk)
            keep_lost_orders(sale.pk)
            sale.paused = True
            logger.error("PostgreSQL has lost commits of sale %s, which was paused", sale.pk)
        save_settings(*sales)


def keep_lost_orders(sale_id: int) -> None:
    """Keeps the purchases that Redis has accepted, and that are neither orders nor claims."""
    unreviewed = Loss.objects.filter(reviewed=False)
    if not unreviewed.exists():
        retire_lost_ids()
        forget_http_answers()
    loss = unreviewed.filter(sale_id=sale_id).first() or Loss(sale_id=sale_id)
    known = {claim.order_id for claim in backlog.claims_of(Link.objects.filter(sale=sale_id))}
    known.update(int(order["order_id"]) for order in loss.orders)
    for page in in_pages(records.accepted_purchases(sale_id)):
        stored = {row.id for row in batch_sql.find_orders([win.order_id for _, win in page])}
        loss.orders += [
            {"order_id": str(win.order_id), "buyer": buyer, "quantity": win.quantity}
            for buyer, win in page
            if win.order_id not in stored and win.order_id not in known
        ]
    loss.save()


def retire_lost_ids() -> None:
    for model, gap in ID_GAPS.items():
        skip_ids(model, through=next_id(model) + gap)


def as_lines(losses: Iterable[Loss]) -> Iterator[str]:
    for loss in losses:
        for order in loss.orders:
            names = ("order_id", "buyer", "quantity")
            yield json.dumps({"sale": loss.sale_id} | {name: order[name] for name in names})
