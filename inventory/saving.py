"""This module writes a locked sale's settings to both stores.

New settings are a link of the sale's chain, so Redis sells by them exactly if they are committed.
"""

import time
from functools import partial

from django.db import transaction
from django.utils import timezone
from redis import RedisError

from inventory.journal import links
from inventory.journal.links import KnownHead
from inventory.live import SaleMissing, state
from inventory.live.load import Load
from inventory.locks import require_locked
from inventory.models import Sale


def save_settings(sale: Sale) -> None:
    """Save a sale without touching its variants. An archived sale is left as it is."""
    require_locked(sale.pk)
    if not sale.archived_at:
        next_revision(sale)
        sale.save()
        tell_redis(sale)


def load_first_time(sale: Sale, head: KnownHead) -> None:
    """Load a locked sale that has never been in Redis. No flag can exist, so there is no wait."""
    Load(sale, head).finish(wait_ms=0)
    sale.awaits_load = False
    sale.save(update_fields=["awaits_load"])


def is_new_to_redis(sale: Sale) -> bool:
    is_unused = sale.awaits_load and not sale.settled and not state.exists(sale.pk)
    return is_unused and not (sale.links.exists() or sale.places.exists())


def next_revision(sale: Sale) -> None:
    sale.revision += 1
    if timezone.now() < sale.closes_at:
        sale.finished_at = None


def tell_redis(sale: Sale) -> None:
    if sale.draft:
        return
    try:
        flags_last_s = state.push_settings(sale)
    except (RedisError, SaleMissing):
        links.cut(sale.pk)  # Whichever Redis comes back, it cannot sell by the old settings.
    else:
        # The sleep outlasts every flag, so an operator who is told "resumed" can buy at once.
        transaction.on_commit(partial(time.sleep, flags_last_s))
