"""The metrics and the admin's warnings both ask here whether the shop takes its webhooks.

A webhook that has failed is not due again for a while. So a dead endpoint causes no lag, and shows
only in the age of the webhooks that wait for another try.
"""

from datetime import datetime
from typing import NamedTuple

from django.db.models import F, Min, QuerySet

from orders.events import outbox
from orders.models import Event


class Failure(NamedTuple):
    since: datetime  # The event happened at this time.
    error: str  # The webhook's last attempt ended with this error.


def oldest_failure() -> Failure | None:
    """Find the oldest webhook that has failed and will be tried again."""
    failing = Event.objects.filter(state=Event.State.PENDING, attempts__gt=0)
    # With a plain Min("pk"), PostgreSQL may walk the primary key past a week of delivered events.
    oldest = failing.aggregate(id=Min(F("pk") + 0))["id"]
    event = Event.objects.filter(pk=oldest).first()
    return Failure(outbox.time_of(event), event.last_error) if event else None


def given_up() -> QuerySet[Event]:
    return Event.objects.filter(state=Event.State.FAILED)
