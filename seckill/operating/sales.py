"""These functions create, change and delete sales, so that every caller follows the same rules.

Redis keeps a copy of the goods' public fields for each sale, so saving goods updates those too.
"""

import contextlib
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db.models import ProtectedError
from django.utils import timezone
from django.utils.translation import gettext as _

from inventory.common.errors import Code, Problem
from inventory.idempotency import fingerprint
from inventory.journal import links
from inventory.live import state
from inventory.locks import bounded_transaction, locked_sale, locked_sales
from inventory.models import Goods, Link, Sale, Sales
from inventory.saving import save_settings
from seckill.operating import used_keys
from seckill.operating.revisions import save_revisions
from seckill.operating.validation import postponed, revised


@bounded_transaction()
def create_sale(*, values: Mapping[str, Any], idempotency_key: str = "") -> Sale:
    revision = revised(None, values)
    request = fingerprint(revision.sale.goods_id, {**values, "goods": None})
    if used_keys.is_repeat(idempotency_key, request):
        if earlier := Sale.objects.filter(movements__idempotency_key=idempotency_key).first():
            return earlier
        raise Problem(Code.INVALID_TRANSITION, _("This created a sale, which was then deleted."))
    used_keys.keep(idempotency_key, request)
    save_revisions([revision], idempotency_key=idempotency_key)
    return revision.sale


def update_sale(*, sale_id: int, values: Mapping[str, Any]) -> Sale:
    with locked_sale(sale_id) as before:
        revision = revised(before, values)
        if not before.archived_at:
            save_revisions([revision])
        if revision.sale.draft and not before.draft:
            _unpublish(before)
    return revision.sale


def _unpublish(sale: Sale) -> None:
    if _stop_pushes(sale) or sale.settled:
        raise Problem(Code.INVALID_TRANSITION, _("The sale has just opened."))
    sale.links.all().delete()
    sale.places.all().delete()
    state.drop(sale.pk)  # This comes last, since no rollback undoes it.


def _stop_pushes(sale: Sale) -> bool:
    """Return whether the journal has purchases of this locked sale. None can arrive afterwards.

    The other sales of its campaign are rebuilt because of this.
    """
    links.restart(sale.pk)
    return sale.links.filter(kind=Link.Kind.PURCHASES).exists()


def publish_sales(*, sales: Sales) -> list[Sale]:
    """Publish all the drafts among these sales in one transaction, and return those drafts."""
    with locked_sales(sales.filter(draft=True)) as drafts:
        revisions = [revised(draft, {"draft": False}) for draft in drafts]
        save_revisions(revisions)
    return [revision.sale for revision in revisions]


def set_paused(*, sale_id: int, paused: bool) -> Sale:
    with locked_sale(sale_id) as sale:
        if not _set_paused([sale], paused):
            raise Problem(Code.INVALID_TRANSITION, _("The sale has ended."))
    return sale


def pause_sales(*, sales: Sales, paused: bool) -> list[Sale]:
    """Pause or resume, in one transaction, those of the sales that have not ended. Returns them."""
    with locked_sales(sales) as locked:
        return _set_paused(locked, paused)


def _set_paused(locked: list[Sale], paused: bool) -> list[Sale]:
    now = timezone.now()
    unended = [sale for sale in locked if now < sale.closes_at]
    for sale in unended:
        sale.paused = paused
    save_settings(*unended)
    return unended


def postpone_sales(*, sales: Sales, seconds: int) -> list[Sale]:
    """Move, in one transaction, the sales that have not ended. Returns them."""
    with locked_sales(sales) as locked:
        now = timezone.now()
        unended = [sale for sale in locked if sale.draft or now < sale.closes_at]
        revisions = [postponed(sale, timedelta(seconds=seconds)) for sale in unended]
        save_revisions(revisions)
    return [revision.sale for revision in revisions]


def end_sale(*, sale_id: int) -> Sale:
    with locked_sale(sale_id) as sale:
        now = timezone.now()
        if sale.draft:
            raise Problem(Code.INVALID_TRANSITION, _("A draft cannot end. Delete it instead."))
        if now < sale.closes_at:
            sale.closed_at = now
            save_settings(sale)
    return sale


def delete_sale(*, sale_id: int) -> None:
    refusal = Problem(
        Code.INVALID_TRANSITION, _("A sale with purchases cannot be deleted. End it instead.")
    )
    with locked_sale(sale_id) as sale:
        if sale.entries.exists():  # Django would load them all, to list them in its error.
            detail = _("A sale with entries cannot be deleted. End it instead.")
            raise Problem(Code.INVALID_TRANSITION, detail)
        if not (sale.archived_at or sale.draft) and _stop_pushes(sale):
            raise refusal
        links.end_chain(sale_id)
        try:
            sale.delete()
        except ProtectedError as error:
            raise refusal from error
        state.drop(sale_id)  # This comes last, since no rollback undoes it.


MAX_POSTPONEMENT_S = 366 * 86400
GOODS_FIELDS = ("name", "description", "picture_url")


@bounded_transaction()
def save_goods(*, goods: Goods, values: Mapping[str, Any]) -> Goods:
    for name, value in values.items():
        setattr(goods, name, value)
    goods.full_clean()
    goods.save()
    kept = goods.sales.filter(archived_at=None).order_by("pk").values_list("pk", flat=True)
    with contextlib.ExitStack() as locks:  # Sales may share a head, so all are locked before any.
        save_settings(*(locks.enter_context(locked_sale(sale_id)) for sale_id in kept))
    return goods


def delete_goods(*, goods: Goods) -> None:
    try:
        goods.delete()
    except ProtectedError as error:
        detail = _("Goods that are in a sale cannot be deleted.")
        raise Problem(Code.INVALID_TRANSITION, detail) from error
