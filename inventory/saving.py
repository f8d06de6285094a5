"""This module writes locked sales' settings to both stores.

New settings are a link of the sale's chain, so Redis sells by them exactly if they are committed.
"""

import time
from collections import defaultdict

from django.db import transaction
from django.utils import timezone
from redis import RedisError

from inventory.database import PAGE_ROWS
from inventory.journal import links
from inventory.live import SaleMissing, state
from inventory.locks import require_locked
from inventory.models import Sale

_FIELDS = [field.name for field in Sale._meta.fields if field.name not in ("id", "created_at")]


def save_settings(*sales: Sale) -> None:
    """Save sales without touching their variants. An archived sale is left as it is."""
    current = [sale for sale in sales if not sale.archived_at]
    for sale in current:
        require_locked(sale.pk)
        next_revision(sale)
    write_rows(current)
    tell_redis(current)


def write_rows(sales: list[Sale]) -> None:
    """Insert or update whole rows, in far less time than `save` takes for each."""
    Sale.objects.bulk_create(
        sales, PAGE_ROWS, update_conflicts=True, unique_fields=["id"], update_fields=_FIELDS
    )


def next_revision(sale: Sale) -> None:
    sale.revision += 1
    if timezone.now() < sale.closes_at:
        sale.finished_at, sale.settled_at_movement = None, 0


def tell_redis(sales: list[Sale]) -> None:
    by_chain = defaultdict(list)
    for sale in sales:
        if not sale.draft:
            by_chain[sale.chain].append(sale)
    flags_end_at, is_reachable = 0.0, True
    for _, together in sorted(by_chain.items()):
        try:
            if is_reachable:
                flags_end_at = max(flags_end_at, state.push_settings(together) + time.monotonic())
                continue
        except RedisError:
            is_reachable = False  # Each further chain would wait for the same timeout.
        except SaleMissing:
            pass
        links.cut(together[0].pk)  # Whichever Redis comes back, it cannot sell by the old settings.
    # The sleep outlasts every flag, so an operator who is told "resumed" can buy at once.
    transaction.on_commit(lambda: time.sleep(max(0, flags_end_at - time.monotonic())))
