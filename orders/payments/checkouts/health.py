"""The metrics and the admin's warnings both ask here whether each provider answers."""

from datetime import timedelta
from typing import NamedTuple

from django.db.models import Count, Max
from django.db.models.functions import Now

from orders.models import Checkout

RECENT = timedelta(seconds=30)  # A checkout that holds an order back is asked twice in this time.


class Trouble(NamedTuple):
    checkouts: int  # The last call about this many has just failed.
    error: str  # One of those calls ended with this.


def troubles() -> dict[str, Trouble]:
    """Return the trouble of each provider that has some, by its name."""
    failed = Checkout.objects.exclude(error="").filter(asked_at__gt=Now() - RECENT)
    rows = failed.values_list("provider").annotate(Count("pk"), Max("error"))
    return {provider: Trouble(count, error) for provider, count, error in rows}
