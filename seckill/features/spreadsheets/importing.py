"""Imports a file's sales: all of them, or none.

The import first makes a plan, with one step for each sale, under the same validation as the API's.
It saves the plan only if the whole file has no fault, so a dry run reports exactly what a real one
does. Only drafts are changed. A published sale is left alone, and its differences are reported.
"""

import copy
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db import connection
from django.utils import timezone
from django.utils.translation import gettext as _

from inventory.database import PAGE_ROWS
from inventory.locks import bounded_transaction, locked_sales
from inventory.models import Goods, Sale
from inventory.presale import write_requirement
from seckill.console.history import label_of
from seckill.features.spreadsheets import columns, shopify, shops, woocommerce
from seckill.features.spreadsheets.campaigns import CampaignPlanner, CampaignStep, save_campaigns
from seckill.features.spreadsheets.cells import name_key
from seckill.features.spreadsheets.files import read_sheet
from seckill.features.spreadsheets.listings import Listing, ListingReader
from seckill.features.spreadsheets.matching import matches, namesakes
from seckill.features.spreadsheets.remarks import BadFile, Remark, warning_lines
from seckill.features.spreadsheets.sheet import Sheet
from seckill.operating import sales
from seckill.operating.oversights import oversights, some_of
from seckill.operating.publishing import publishing_warning
from seckill.operating.revisions import save_revisions
from seckill.operating.validation import SETTINGS, Revision, revised
from seckill.operating.variants import VariantError

DEFAULTS = ("currency", "starts_at", "ends_at")  # The caller may give these for the whole file.
_SETTINGS = (columns.TEMPLATE.keys() & SETTINGS) - {*columns.OF_A_VARIANT, "campaign"}
_CONVERTERS = {"shopify": shopify.convert, "woocommerce": woocommerce.convert}


class Step(NamedTuple):
    action: str  # It is "create", "update", "unchanged", or "published" for a sale left alone.
    revision: Revision
    changes: list[str]

    @property
    def verdict(self) -> str:
        changes = ", ".join(label_of(Sale, name) for name in self.changes)
        if self.action == "published":
            differs = _("Published, so left alone. The file differs in: %s") % changes
            return differs if changes else _("Published, and the same")
        if self.action == "create":
            return _("New draft") if self.revision.sale.draft else _("New, published")
        return _("Changed: %s") % changes if changes else _("Unchanged")


class Plan(NamedTuple):
    steps: list[Step]
    campaigns: list[CampaignStep]
    warnings: list[str]

    def summary(self) -> str:
        counts = Counter(step.action for step in self.steps)
        counts["sales"] = len(self.steps)
        counts["variants"] = sum(len(step.revision.variants) for step in self.steps)
        counts["units"] = sum(step.revision.sale.stock for step in self.steps)
        text = _(
            "%(sales)d sales, %(variants)d variants, %(units)d units: %(create)d new,"
            " %(update)d changed, %(unchanged)d unchanged, %(published)d published and left alone."
        )
        return text % counts


def import_sales(
    *,
    name: str,
    content: bytes,
    encoding: str = "utf-8",
    defaults: Mapping[str, Any],
    publish: bool = False,
    dry_run: bool = False,
    permits: Callable[[str], bool] = lambda permission: True,
) -> Plan:
    """Return what was done, or raise BadFile with every fault that the file has."""
    sheet = read_sheet(name, content, encoding)
    if sheet.header.shop:
        _CONVERTERS[sheet.header.shop](sheet)
    if not sheet.rows:
        raise BadFile([Remark(0, "", _("The file has a header, but no sales.")), *sheet.warnings])
    reader = ListingReader(sheet, defaults)
    groups = reader.groups()
    with bounded_transaction():
        with connection.cursor() as cursor:  # Two imports at once would create the same sales.
            cursor.execute("SELECT pg_try_advisory_xact_lock(hashtextextended('import_sales', 0))")
            if not cursor.fetchone()[0]:
                raise BadFile(_("Another import is running. Try again when it is done."))
        stored = namesakes(groups)
        names = [line.values.get("campaign", "") for lines in groups.values() for line in lines]
        campaigns = CampaignPlanner(sheet, names, permits)
        with campaigns.locked(), locked_sales(stored.filter(draft=True)) as drafts:
            existing = [*drafts, *stored.published().for_display().select_related("campaign")]
            listings = [
                (listing, before)
                for lines, before in matches(sheet, groups, existing)
                if (listing := reader.listing(lines, before))
            ]
            steps = _Planner(sheet, campaigns, defaults, publish).steps(listings)
            if sheet.header.shop and steps:
                shops.skip_faulty_products(sheet)
            if sheet.faults:
                raise BadFile(sheet.faults)
            revisions = [step.revision for step in steps if step.action in ("create", "update")]
            campaign_steps = campaigns.steps(revision.sale for revision in revisions)
            if not dry_run:
                _save(campaign_steps, revisions)
    if ignored := sheet.ignored_columns():
        sheet.warn(0, "", _("Ignored columns: %s") % ", ".join(map(repr, ignored)))
    return Plan(steps, campaign_steps, warning_lines(sheet.warnings))


def _save(campaigns: list[CampaignStep], revisions: list[Revision]) -> None:
    new_goods = {
        id(each.sale.goods): each.sale.goods for each in revisions if not each.sale.goods.pk
    }
    Goods.objects.bulk_create(new_goods.values(), PAGE_ROWS)
    try:
        save_campaigns(campaigns)
        for revision in revisions:
            revision.sale.campaign = revision.sale.campaign  # This copies a new campaign's ID.
        save_revisions(revisions)
    except ValidationError as error:  # Someone took an external ID, or opened a sale, just now.
        raise BadFile(" ".join(error.messages)) from error


class _Planner:
    """Decides each sale's step, and leaves the faults and warnings with the sheet."""

    def __init__(
        self, sheet: Sheet, campaigns: CampaignPlanner, defaults: Mapping[str, Any], publish: bool
    ) -> None:
        self._campaigns = campaigns
        self._sheet, self._defaults, self._publish = sheet, defaults, publish
        self._goods: dict[tuple[str, ...], Goods] = {}

    def steps(self, listings: list[tuple[Listing, Sale | None]]) -> list[Step]:
        names = [listing.values.get("name") for listing, _before in listings]
        for each in Goods.objects.filter(name__in=names).order_by("pk"):
            self._goods[_texts(each)] = each
        steps, rows = [], {}
        for listing, before in listings:
            try:
                steps.append(self._step(listing, before))
            except ValidationError as error:
                self._locate(listing, error)
            else:
                self._warn(listing, steps[-1])
                rows[id(steps[-1].revision.sale)] = listing.first_row
        self._warn_of_oversights(steps, rows)
        self._warn_of_second_drafts(steps, rows)
        return steps

    def _warn_of_oversights(self, steps: list[Step], rows: dict[int, int]) -> None:
        """`rows` has the first row of each of the file's sales, by the identity of its object."""
        for each in oversights((step.revision.sale, step.revision.variants) for step in steps):
            texts = [each.cause, each.cure]
            if stored := [f"#{sale.pk}" for sale in each.sales if id(sale) not in rows]:
                texts.insert(1, _("Sales outside this file are among them: %s.") % some_of(stored))
            message = " ".join(texts)
            for row in filter(None, (rows.get(id(sale)) for sale in each.sales)):
                self._sheet.warn(row, "", message)

    def _warn_of_second_drafts(self, steps: list[Step], rows: dict[int, int]) -> None:
        """Without an external ID, a sale whose start was corrected looks like a new one."""
        in_the_file = [step.revision.sale.pk for step in steps if step.revision.before]
        others = Sale.objects.real().filter(draft=True, external_id="").exclude(pk__any=in_the_file)
        names = set(map(name_key, others.values_list("goods__name", flat=True)))
        message = _(
            "A draft has this name and another start, so this makes a second one. If you only "
            "meant to correct the start, delete the old drafts."
        )
        for sale in (step.revision.sale for step in steps if step.action == "create"):
            if name_key(sale.goods.name) in names:
                self._sheet.warn(rows[id(sale)], "", message)

    def _warn(self, listing: Listing, step: Step) -> None:
        if step.action == "published" and step.changes:
            message = _("This sale is published, so the file's changes to it are not made.")
            self._sheet.warn(listing.first_row, "", message)
        sale = step.revision.sale
        if step.action == "create" and not sale.campaign and self._campaigns.are_named:
            message = _("This is blank, so the sale is in no campaign and outside its limit.")
            self._sheet.warn(listing.first_row, "campaign", message)
        if step.action != "published" and not sale.draft:
            if message := publishing_warning(sale):
                self._sheet.warn(listing.first_row, "", message)
        elif sale.ends_at <= timezone.now():
            message = _("The end of this sale has passed, so nobody can buy in it.")
            self._sheet.warn(listing.first_row, "", message)

    def _step(self, listing: Listing, before: Sale | None) -> Step:
        values = self._values(listing, before)
        if before is None:
            return Step("create", revised(None, values), [])
        if not before.draft:
            as_it_is = Revision(before, before, list(before.variants.all()))
            as_draft = copy.copy(before)
            as_draft.draft, as_draft.archived_at, as_draft.closed_at = True, None, None
            differences = revised(as_draft, values | {"draft": True}).changes()
            return Step("published", as_it_is, differences)
        revision = revised(before, values)
        changes = revision.changes()
        return Step("update" if changes else "unchanged", revision, changes)

    def _values(self, listing: Listing, before: Sale | None) -> dict[str, Any]:
        """A blank cell means the default. A column that the file lacks leaves a draft as it is."""
        given = {**self._defaults, **listing.values}
        blank = _SETTINGS & self._sheet.headers.keys() - set(DEFAULTS)
        values = {name: Sale._meta.get_field(name).get_default() for name in blank}  # type: ignore[union-attr]
        values |= {name: given[name] for name in _SETTINGS & given.keys()}
        if before is None and (missing := [name for name in DEFAULTS if name not in given]):
            message = _("This is missing. Fill it in, or give one for the whole file.")
            raise ValidationError(dict.fromkeys(missing, message))
        requirement = " = ".join(given.get("required_claim", {}).values())
        if before and requirement == write_requirement(before.required_claim):
            values.pop("required_claim", None)  # A cell cannot tell true from "true".
        if before:
            values["external_id"] = before.external_id  # The file may space it differently.
        values["goods"] = self._goods_for(given, before)
        campaign = self._campaigns.campaign_of(listing, before)
        if "campaign" in self._sheet.headers:
            values["campaign"] = campaign
        values["draft"] = listing.is_withheld or not self._publish
        return values | {"variants": listing.variants}

    def _goods_for(self, given: dict[str, Any], before: Sale | None) -> Goods:
        """Find or make goods with the file's texts. Published sales may share the old goods."""
        kept = before.goods if before else Goods()
        wanted = Goods(
            **{
                name: given.get(name, "") if name in self._sheet.headers else getattr(kept, name)
                for name in sales.GOODS_FIELDS
            }
        )
        wanted.clean_fields()
        if _texts(wanted) == _texts(kept):
            return kept
        return self._goods.setdefault(_texts(wanted), wanted)

    def _locate(self, listing: Listing, error: ValidationError) -> None:
        """Report each of a sale's errors at the row and column that caused it."""
        column_of = {field: column for column, field in columns.OF_A_VARIANT.items()}
        for name, errors in error.error_dict.items():
            for each in errors:
                if isinstance(each, VariantError):
                    row = listing.variant_rows[each.position]
                    self._sheet.fault(row, column_of[each.field], each.text)
                else:
                    row = listing.row_of.get(name, listing.first_row)
                    column = "sku" if name == "variants" else name
                    self._sheet.fault(row, column, " ".join(each.messages))


def _texts(of: Goods) -> tuple[str, ...]:
    return tuple(getattr(of, name).replace("\r\n", "\n") for name in sales.GOODS_FIELDS)
