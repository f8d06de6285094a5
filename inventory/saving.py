"""This module writes locked sales' settings to both stores.

New settings are a link of the sale's chain, so Redis sells by them exactly if they are committed.
"""

import contextlib
import time

from django.db import transaction
from django.utils import timezone
from redis import RedisError

from inventory.journal import links
from inventory.live import SaleMissing, state
from inventory.locks import require_locked
from inventory.models import Sale


def save_settings(*sales: Sale) -> None:
    """Save sales without touching their variants. An archived sale is left as it is."""
    current = [sale for sale in sales if not sale.archived_at]
    for sale in current:
        require_locked(sale.pk)
        next_revision(sale)
        sale.save()
    tell_redis(current)


def next_revision(sale: Sale) -> None:
    sale.revision += 1
    if timezone.now() < sale.closes_at:
        sale.finished_at = None


def tell_redis(sales: list[Sale]) -> None:
    untold = sorted((sale for sale in sales if not sale.draft), key=lambda sale: -sale.chain)
    flags_end_at = 0.0
    with contextlib.suppress(RedisError):  # Each further sale would wait for the same timeout.
        while untold:
            try:
                flags_end_at = max(flags_end_at, state.push_settings(untold[-1]) + time.monotonic())
            except SaleMissing:
                links.cut(untold[-1].pk)
            untold.pop()
    for sale in untold:
        links.cut(sale.pk)  # Whichever Redis comes back, it cannot sell by the old settings.
    # The sleep outlasts every flag, so an operator who is told "resumed" can buy at once.
    transaction.on_commit(lambda: time.sleep(max(0, flags_end_at - time.monotonic())))
