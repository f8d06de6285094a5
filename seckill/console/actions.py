"""Defines what an operator can do from a sale's console.

Each action calls a service, and returns what happened in words, for the page and the History. An
action that does not apply to the sale raises a refusal, and leaves no entry.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from inventory.common.features import collect
from inventory.models import Sale
from orders.audit import audit_sale, repair
from orders.reconciliation.rebuild import Result
from seckill.console.figures import is_over
from seckill.console.forms import StockForm
from seckill.console.history import STOCK_CHANGED, stock_change
from seckill.console.questions import publish_if_confirmed
from seckill.operating import sales, schedules, validation
from seckill.operating.adjustments import adjust_stock

_REPAIRS = {
    Result.IN_ORDER: _("Reconciled: nothing had to change."),
    Result.MENDED: _("Reconciled: Redis's counter was corrected."),
    Result.REBUILT: _("Reconciled: the sale was rebuilt in Redis."),
    Result.LOADED: _("Reconciled: the sale was rebuilt in Redis."),
}
_NOT_REPAIRED = {
    Result.DRAFT: _("Not reconciled: a draft is not in Redis."),
    Result.ARCHIVED: _("Not reconciled: an archived sale is not in Redis."),
    Result.NO_ROOM: _("Not reconciled: the sale has ended, and Redis has no room for it."),
}


class Done(NamedTuple):
    text: Any  # The message has a blank for each value.
    values: Mapping[str, object] = {}
    findings: Sequence[str] = ()  # An audit lists here what it found to be wrong.
    next_sale_id: int | None = None  # An action may lead to another sale's console.


class Action(NamedTuple):
    run: Callable[[Sale, dict[str, str], str], Done]
    permission: str = "inventory.change_sale"
    is_safe_to_repeat: bool = False  # Only such an action runs while Redis is down.


class Button(NamedTuple):
    """A feature lists its own actions in CONSOLE_BUTTONS."""

    name: str
    action: Action
    label: Any
    confirm: Any
    is_offered: Callable[[Sale], bool]


def feature_buttons() -> list[Button]:
    return collect("admin", "CONSOLE_BUTTONS")


def all_actions() -> dict[str, Action]:
    return _ACTIONS | {button.name: button.action for button in feature_buttons()}


def _pause(sale: Sale, fields: dict[str, str], key: str) -> Done:
    sales.set_paused(sale_id=sale.pk, paused=True)
    return Done(_("Paused."))


def _resume(sale: Sale, fields: dict[str, str], key: str) -> Done:
    sales.set_paused(sale_id=sale.pk, paused=False)
    return Done(_("Resumed."))


def _publish(sale: Sale, fields: dict[str, str], key: str) -> Done:
    if not publish_if_confirmed(Sale.objects.filter(pk=sale.pk), fields["confirm"]):
        raise ValidationError(_("The sale was already published."))
    return Done(_("Published."))


def _end(sale: Sale, fields: dict[str, str], key: str) -> Done:
    if is_over(sale):
        raise ValidationError(_("The sale has ended."))
    sales.end_sale(sale_id=sale.pk)
    return Done(_("Ended."))


def _stock(sale: Sale, fields: dict[str, str], key: str) -> Done:
    form = StockForm(sale, fields)
    if not form.is_valid():
        raise ValidationError(
            [f"{form[name].label}: {form.errors[name][0]}" for name in form.errors]
        )
    adjust_stock(sale_id=sale.pk, **form.cleaned_data, idempotency_key=key)
    return Done(STOCK_CHANGED, stock_change(**form.cleaned_data))


def _reconcile(sale: Sale, fields: dict[str, str], key: str) -> Done:
    result = repair(sale_id=sale.pk).result
    if refusal := _NOT_REPAIRED.get(result):
        raise ValidationError(refusal)
    return Done(_REPAIRS[result])


def _audit(sale: Sale, fields: dict[str, str], key: str) -> Done:
    if broken := audit_sale(sale.pk).broken:
        return Done(_("The audit failed."), findings=broken)
    return Done(_("The full audit holds."))


def _copy(sale: Sale, fields: dict[str, str], key: str) -> Done:
    """The copy is a draft with the same settings and length. It starts a day later at the least."""
    values = validation.settings_of(sale)
    del values["external_id"]
    tomorrow = timezone.now().replace(minute=0, second=0, microsecond=0) + timedelta(days=1)
    by = max(tomorrow - sale.starts_at, timedelta(days=1))
    for name in ("starts_at", "ends_at", "draw_at"):
        values[name] = values[name] and values[name] + by
    values |= {"slots": schedules.moved(sale.slots, by), "draft": True}
    copy = sales.create_sale(values=values, idempotency_key=key)
    text = _("Copied to sale %(sale)s. Check its times.")
    return Done(text, {"sale": copy.pk}, next_sale_id=copy.pk)


_ACTIONS = {
    "publish": Action(_publish),
    "pause": Action(_pause, is_safe_to_repeat=True),
    "resume": Action(_resume),
    "end": Action(_end, is_safe_to_repeat=True),
    "stock": Action(_stock, is_safe_to_repeat=True),
    "reconcile": Action(_reconcile),
    "audit": Action(_audit),
    "copy": Action(_copy, "inventory.add_sale", is_safe_to_repeat=True),
}
