"""These functions create, change and delete campaigns, for the API, the admin and the import."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from inventory.common.errors import Code, Problem
from inventory.journal import links
from inventory.live import state
from inventory.locks import bounded_transaction, locked_campaign
from inventory.models import Campaign, Link
from inventory.saving import save_settings

FIELDS = ("name", "per_buyer_limit")


@bounded_transaction()
def create_campaign(*, values: Mapping[str, Any]) -> Campaign:
    campaign = _saved(Campaign(), values)
    links.start_chains([campaign.chain])
    return campaign


def update_campaign(*, campaign_id: int, values: Mapping[str, Any]) -> Campaign:
    """A new limit is a new setting of each sale, so all of them have it from one commit on."""
    refusal = {"per_buyer_limit": _("Once one of its sales has opened, the limit can only rise.")}
    with locked_campaign(campaign_id) as (campaign, sales):
        old, new = campaign.per_buyer_limit, _saved(campaign, values).per_buyer_limit
        is_lower = new is not None and (old is None or new < old)
        if is_lower and any(sale.has_opened(timezone.now()) for sale in sales):
            raise ValidationError(refusal)
        if new != old:
            for sale in sales:
                sale.campaign = campaign
            save_settings(*sales)
        if is_lower and Link.objects.filter(sale__in=sales, kind=Link.Kind.PURCHASES).exists():
            raise ValidationError(refusal)  # Redis's clock is ahead, and has opened one already.
    return campaign


def delete_campaign(*, campaign_id: int) -> None:
    with locked_campaign(campaign_id) as (campaign, sales):
        if sales:
            raise Problem(Code.INVALID_TRANSITION, _("A campaign with sales cannot be deleted."))
        chain = campaign.chain
        links.end_chain(chain)
        campaign.delete()
        state.drop_campaign(chain)  # This comes last, since no rollback undoes it.


def _saved(campaign: Campaign, values: Mapping[str, Any]) -> Campaign:
    for name, value in values.items():
        setattr(campaign, name, value)
    campaign.full_clean()
    campaign.save()
    return campaign
