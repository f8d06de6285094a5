"""What an operator can do from the console. Each returns what happened, in words."""

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from inventory import sales, validation
from inventory.models import Sale
from inventory.stock import adjust_stock
from orders.audit import audit_sale
from orders.reconciliation.repair import repair
from seckill.console.forms import StockForm
from seckill.console.history import describe_stock_change


class Done(NamedTuple):
    message: str
    sale_id: int  # Whose console to show next.
    is_bad: bool = False


class Action(NamedTuple):
    permission: str
    run: Callable[[Sale, dict[str, str], str], Done]


def _pause(sale: Sale, fields: dict[str, str], key: str) -> Done:
    sales.set_paused(sale_id=sale.pk, paused=True)
    return Done(_("Paused."), sale.pk)


def _resume(sale: Sale, fields: dict[str, str], key: str) -> Done:
    sales.set_paused(sale_id=sale.pk, paused=False)
    return Done(_("Resumed."), sale.pk)


def _publish(sale: Sale, fields: dict[str, str], key: str) -> Done:
    sales.publish_sales(sales=Sale.objects.filter(pk=sale.pk))
    return Done(_("Published."), sale.pk)


def _end(sale: Sale, fields: dict[str, str], key: str) -> Done:
    sales.end_sale(sale_id=sale.pk)
    return Done(_("Ended."), sale.pk)


def _stock(sale: Sale, fields: dict[str, str], key: str) -> Done:
    form = StockForm(sale, fields)
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    adjust_stock(sale_id=sale.pk, **form.cleaned_data, idempotency_key=key)
    return Done(describe_stock_change(**form.cleaned_data), sale.pk)


def _reconcile(sale: Sale, fields: dict[str, str], key: str) -> Done:
    return Done(_("Reconciled: %s.") % repair(sale_id=sale.pk), sale.pk)


def _audit(sale: Sale, fields: dict[str, str], key: str) -> Done:
    if broken := audit_sale(sale.pk).broken:
        return Done(_("The audit failed: %s") % "; ".join(broken), sale.pk, is_bad=True)
    return Done(_("The full audit holds."), sale.pk)


def _copy(sale: Sale, fields: dict[str, str], key: str) -> Done:
    """The same settings and length, starting a day later, so that nothing sells by surprise."""
    values = validation.settings_of(sale)
    del values["external_id"]
    tomorrow = timezone.now().replace(minute=0, second=0, microsecond=0) + timedelta(days=1)
    values["starts_at"] = max(tomorrow, sale.starts_at + timedelta(days=1))
    values["ends_at"] = values["starts_at"] + (sale.ends_at - sale.starts_at)
    copy = sales.create_sale(values=values, idempotency_key=key)
    return Done(_("Copied to sale %d. Check its times.") % copy.pk, copy.pk)


ACTIONS = {
    "publish": Action("inventory.change_sale", _publish),
    "pause": Action("inventory.change_sale", _pause),
    "resume": Action("inventory.change_sale", _resume),
    "end": Action("inventory.change_sale", _end),
    "stock": Action("inventory.change_sale", _stock),
    "reconcile": Action("inventory.change_sale", _reconcile),
    "audit": Action("inventory.change_sale", _audit),
    "copy": Action("inventory.add_sale", _copy),
}
