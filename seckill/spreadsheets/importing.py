"""Imports a file's sales: all of them or none. Only drafts are changed."""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db import connection
from django.db.models import Q
from django.utils.translation import gettext as _

from inventory import goods
from inventory.database import PAGE_ROWS
from inventory.locks import bounded_transaction, locked_sales
from inventory.models import Goods, Sale
from inventory.saving import save_revisions
from inventory.validation import Revision, revised
from inventory.variants import VariantError
from seckill.spelling import write_claim
from seckill.spreadsheets import columns, shopify
from seckill.spreadsheets.faults import Fault, Refused
from seckill.spreadsheets.listings import VARIANT_COLUMNS, Listing, identity, read_listings
from seckill.spreadsheets.sheet import Sheet, read_sheet

DEFAULTS = ("currency", "starts_at", "ends_at")  # What the caller may give for rows that lack it.
_SETTINGS = columns.TEMPLATE.keys() - VARIANT_COLUMNS - set(goods.FIELDS)


class Step(NamedTuple):
    action: str  # create, update, unchanged, or published for one that is left as it is
    revision: Revision
    changes: list[str]

    @property
    def verdict(self) -> str:
        changes = ", ".join(self.changes)
        if self.action == "published":
            differs = _("Published, so left alone. The file differs in: %s") % changes
            return differs if changes else _("Published, and the same")
        if self.action == "create":
            return _("New draft") if self.revision.sale.draft else _("New, published")
        return _("Changed: %s") % changes if changes else _("Unchanged")


class Plan(NamedTuple):
    steps: list[Step]
    ignored_columns: list[str]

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
) -> Plan:
    """Raises Refused with every fault that it finds."""
    sheet = read_sheet(name, content, encoding)
    if sheet.is_shopify:
        sheet = shopify.as_template(sheet)
    listings, faults = read_listings(sheet, defaults)
    namesakes = _namesakes(listings)
    with bounded_transaction():
        with connection.cursor() as cursor:  # Or two imports would each create the same sales.
            cursor.execute("SELECT pg_try_advisory_xact_lock(hashtextextended('import_sales', 0))")
            if not cursor.fetchone()[0]:
                raise Refused(_("Another import is running. Try again when it is done."))
        with locked_sales(namesakes.filter(draft=True)) as drafts:
            known = [*drafts, *namesakes.published().for_display().order_by("pk")]
            planner = _Planner(sheet, listings, known, defaults, publish)
            steps = list(planner.steps(listings))
            if faults or planner.faults:
                raise Refused(faults + planner.faults)
            if not dry_run:
                _save([step.revision for step in steps if step.action in ("create", "update")])
    return Plan(steps, sheet.ignored)


def _namesakes(listings: list[Listing]) -> Any:
    ids = [listing.values.get("external_id") for listing in listings]
    names = [listing.values.get("name") for listing in listings]
    return Sale.objects.filter(Q(external_id__in=ids) | Q(external_id="", goods__name__in=names))


def _save(revisions: list[Revision]) -> None:
    new_goods = {
        id(each.sale.goods): each.sale.goods for each in revisions if not each.sale.goods.pk
    }
    Goods.objects.bulk_create(new_goods.values(), PAGE_ROWS)
    try:
        save_revisions(revisions)
    except ValidationError as error:  # Someone took an external ID just now.
        raise Refused(" ".join(error.messages)) from error


class _Planner:
    def __init__(
        self,
        sheet: Sheet,
        listings: list[Listing],
        known: list[Sale],
        defaults: Mapping[str, Any],
        publish: bool,
    ) -> None:
        self.faults: list[Fault] = []
        self._headers, self._defaults, self._publish = sheet.headers, defaults, publish
        self._sales = {
            identity(each.external_id, each.goods.name, each.starts_at): each for each in known
        }
        named = Goods.objects.filter(name__in=[listing.values.get("name") for listing in listings])
        self._goods = {_texts(each): each for each in named.order_by("pk")}

    def steps(self, listings: list[Listing]) -> Iterator[Step]:
        for listing in listings:
            try:
                if not listing.is_faulty:
                    yield self._step(listing)
            except ValidationError as error:
                self.faults += self._located(listing, error)

    def _step(self, listing: Listing) -> Step:
        given = {**self._defaults, **listing.values}
        key = identity(given.get("external_id", ""), given.get("name", ""), given.get("starts_at"))
        before = self._sales.get(key)
        values = self._values(listing, given, before)
        if before is None:
            return Step("create", revised(None, values), [])
        if not before.draft:
            as_it_is = Revision(before, before, list(before.variants.all()))
            as_draft = copy.copy(before)
            as_draft.draft, as_draft.archived_at, as_draft.closed_at = True, None, None
            return Step(
                "published", as_it_is, revised(as_draft, values | {"draft": True}).changes()
            )
        revision = revised(before, values)
        changes = revision.changes()
        return Step("update" if changes else "unchanged", revision, changes)

    def _values(
        self, listing: Listing, given: dict[str, Any], before: Sale | None
    ) -> dict[str, Any]:
        """A blank cell means the default. A column that the file lacks leaves a draft as it is."""
        blank = _SETTINGS & self._headers.keys() - set(DEFAULTS)
        values = {name: Sale._meta.get_field(name).get_default() for name in blank}  # type: ignore[union-attr]
        values |= {name: given[name] for name in _SETTINGS & given.keys()}
        if before is None and (missing := [name for name in DEFAULTS if name not in given]):
            message = _("This is missing. Fill it in, or give one for the whole file.")
            raise ValidationError(dict.fromkeys(missing, message))
        claim = " = ".join(given.get("required_claim", {}).values())
        if before and claim == write_claim(before.required_claim):
            values.pop("required_claim", None)  # A cell cannot tell true from "true".
        values["goods"] = self._goods_for(given, before)
        return values | {"variants": listing.variants, "draft": not self._publish}

    def _goods_for(self, given: dict[str, Any], before: Sale | None) -> Goods:
        """Never edits goods, which published sales may share."""
        kept = before.goods if before else Goods()
        wanted = Goods(
            **{
                name: given.get(name, "") if name in self._headers else getattr(kept, name)
                for name in goods.FIELDS
            }
        )
        wanted.clean_fields()
        if _texts(wanted) == _texts(kept):
            return kept
        return self._goods.setdefault(_texts(wanted), wanted)

    def _located(self, listing: Listing, error: ValidationError) -> Iterator[Fault]:
        column_of = {field: column for column, field in VARIANT_COLUMNS.items()}
        for name, errors in error.error_dict.items():
            for each in errors:
                row, column, text = (
                    listing.row_of.get(name, listing.rows[0]),
                    name,
                    " ".join(each.messages),
                )
                if isinstance(each, VariantError):
                    row, column, text = (
                        listing.rows[each.position],
                        column_of[each.field],
                        each.text,
                    )
                elif name == "variants":
                    column = "sku"
                yield Fault(row, self._headers.get(column, column), text)


def _texts(of: Goods) -> tuple[str, ...]:
    return tuple(getattr(of, name).replace("\r\n", "\n") for name in goods.FIELDS)
