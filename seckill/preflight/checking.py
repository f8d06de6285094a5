"""Runs every check of `preflight`, in the order in which they depend on each other."""

from django.db import Error
from django.utils.translation import gettext as _
from redis import RedisError

from inventory.models import Campaign, Sale
from seckill.preflight import processes, sales, services, settings, stores
from seckill.preflight.findings import Finding, blocker


def preflight(sale_id: int | None = None, *, campaign_id: int | None = None) -> list[Finding]:
    """Return the findings, the blockers first. What needs a store is skipped while that fails."""
    found = [*settings.check(), *services.check()]
    try:
        found += (of_stores := [*stores.check_postgres(), *stores.check_redis()])
        if not any(each.check in ("postgres", "migrations", "redis") for each in of_stores):
            found += processes.check()
            if sale_id:
                found += sales.check([Sale.objects.prefetch_related("variants").get(pk=sale_id)])
            if campaign_id:
                found += sales.check_campaign(Campaign.objects.get(pk=campaign_id))
    except (Error, RedisError) as error:
        found.append(blocker("stores", str(error).partition("\n")[0], _("Bring the store back.")))
    return sorted(found, key=lambda each: not each.is_blocker)
