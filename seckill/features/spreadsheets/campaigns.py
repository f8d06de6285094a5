"""Finds the campaign that each of a file's sales names, or plans a new one.

A limit is given on any of a campaign's rows. If all of them are blank, a stored limit stays. Since
the import changes nothing that is published, it refuses a new limit once a sale of the campaign is.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Count, Q
from django.utils.translation import gettext as _

from inventory.locks import locked_campaign
from inventory.models import Campaign, Sale
from seckill.console.history import label_of
from seckill.features.spreadsheets.cells import name_key
from seckill.features.spreadsheets.listings import Listing
from seckill.features.spreadsheets.sheet import Sheet
from seckill.operating.campaigns import create_campaign, update_campaign


@dataclass
class CampaignStep:
    action: str  # It is "create", "update" or "unchanged".
    campaign: Campaign
    limit_row: int = 0  # This row was the first to give the limit.

    @property
    def verdict(self) -> str:
        if self.action == "update":
            return _("Changed: %s") % label_of(Campaign, "per_buyer_limit")
        return _("New campaign") if self.action == "create" else _("Unchanged")


class CampaignPlanner:
    """`permits` says whether the importer has a permission."""

    def __init__(self, sheet: Sheet, names: Iterable[str], permits: Callable[[str], bool]) -> None:
        self._sheet, self._permits = sheet, permits
        self._steps: dict[int | str, CampaignStep] = {}  # A new campaign is here by its name.
        self._stored = defaultdict(list)
        self._published: set[int] = set()
        self._archived: set[int] = set()
        keys = set(map(_key, names))
        self.are_named = any(keys)
        for each in Campaign.objects.order_by("pk").annotate(
            published=Count("sales", Q(sales__draft=False)), archived=Count("sales__archived_at")
        ):
            if _key(each.name) in keys:
                self._stored[_key(each.name)].append(each)
                self._published.update([each.pk] if each.published else [])
                self._archived.update([each.pk] if each.archived else [])

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the campaigns that may change, which must happen before any sale is locked."""
        named = {each.pk for namesakes in self._stored.values() for each in namesakes}
        with contextlib.ExitStack() as locks:
            for campaign_id in sorted(named - self._published):
                locks.enter_context(locked_campaign(campaign_id))
            yield

    def campaign_of(self, listing: Listing, before: Sale | None) -> Campaign | None:
        """Leaves any fault with the sheet, so that the sale's other faults are found too."""
        campaign = None
        try:
            if "campaign" in listing.values:
                campaign = self._named(listing.values["campaign"], before)
            if "campaign_limit" in listing.values:
                self._limit(campaign, listing)
        except ValidationError as error:
            for column, texts in error.message_dict.items():
                self._sheet.fault(listing.row_of[column], column, " ".join(texts))
        return campaign

    def steps(self, saved: Iterable[Sale]) -> list[CampaignStep]:
        """A campaign is made only if a sale that is saved joins it."""
        joined = {id(sale.campaign) for sale in saved}
        return [s for s in self._steps.values() if s.campaign.pk or id(s.campaign) in joined]

    def _named(self, name: str, before: Sale | None) -> Campaign:
        """A sale stays in its own campaign of that name. None joins one that is archived."""
        namesakes = self._stored[_key(name)]
        own = [each for each in namesakes if before and each.pk == before.campaign_id]
        found = own or [each for each in namesakes if each.pk not in self._archived]
        if found[1:]:
            message = _("This may be any of the campaigns %s. Rename all but one of them.")
            raise ValidationError({"campaign": message % ", ".join(str(each.pk) for each in found)})
        if found:
            return self._steps.setdefault(found[0].pk, CampaignStep("unchanged", found[0])).campaign
        self._require("campaign", "add_campaign")
        new = CampaignStep("create", Campaign(name=_valid("campaign", "name", name)))
        return self._steps.setdefault(_key(name), new).campaign

    def _limit(self, campaign: Campaign | None, listing: Listing) -> None:
        if not campaign:
            raise ValidationError({"campaign_limit": _("Name the campaign that has this limit.")})
        limit = _valid("campaign_limit", "per_buyer_limit", listing.values["campaign_limit"])
        step = self._steps[campaign.pk or _key(campaign.name)]
        if limit != campaign.per_buyer_limit:
            if step.limit_row:
                message = _("Row %d of the same campaign has another limit. Make them agree.")
                raise ValidationError({"campaign_limit": message % step.limit_row})
            if campaign.pk in self._published:
                message = _(
                    "The campaign has another limit, and published sales. "
                    "Change its limit in the admin, or leave this blank."
                )
                raise ValidationError({"campaign_limit": message})
            if campaign.pk:
                self._require("campaign_limit", "change_campaign")
                step.action = "update"
            campaign.per_buyer_limit = limit
        step.limit_row = step.limit_row or listing.row_of["campaign_limit"]

    def _require(self, column: str, permission: str) -> None:
        if not self._permits(f"inventory.{permission}"):
            raise ValidationError({column: _("This takes the permission %s.") % permission})


def save_campaigns(steps: list[CampaignStep]) -> None:
    """The planned campaigns get their IDs, so the sales that point to them can then be saved."""
    for step in steps:
        campaign, limit = step.campaign, {"per_buyer_limit": step.campaign.per_buyer_limit}
        if step.action == "create":
            campaign.pk = create_campaign(values={"name": campaign.name, **limit}).pk
        elif step.action == "update":
            update_campaign(campaign_id=campaign.pk, values=limit)


def _valid(column: str, field: str, value: Any) -> Any:
    try:
        Campaign._meta.get_field(field).run_validators(value)  # type: ignore[union-attr]
    except ValidationError as error:
        raise ValidationError({column: error.messages}) from None
    return value


def _key(name: str) -> str:
    """A name in another case or spacing must not make a second campaign, with a second limit."""
    return name_key(name).replace(" ", "").casefold()
