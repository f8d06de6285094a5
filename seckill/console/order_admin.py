"""Shows orders in the admin, with the support desk's forms.

No form edits an order. Each action has a small form of its own, with its own permission, and calls
the same function in `support` as the operator API does.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _

from inventory.common.features import collect
from inventory.common.money import with_currency
from inventory.models import OF_A_REHEARSAL, StockMovement
from orders.documents import refunded_units
from orders.models import Event, Order, Payment, Status
from orders.models.orders import ADDRESS_PARTS
from seckill.console import support
from seckill.console.acting import carry_out
from seckill.console.base import Extensible, RecordAdmin, admin_page
from seckill.console.filters import OverdueFilter, SaleFilter
from seckill.console.links import Linked, related_lists
from seckill.console.order_forms import ExtensionForm, ReasonForm
from seckill.console.refusals import REFUSALS, add_refusal
from seckill.console.search import OrderSearch
from seckill.console.timeline import timeline


class Act(NamedTuple):
    """A button on an order's page. It needs the permission that has its name, as `cancel_order`."""

    name: str
    label: Any
    form: type[ReasonForm]
    run: Callable[..., bool]
    fits: Callable[[Order], bool]
    allowed_with: str = ""  # It may have the permission of the act with this name instead.

    @property
    def permission(self) -> str:
        return f"orders.{self.allowed_with or self.name}_order"


def _awaits_payment(order: Order) -> bool:
    return order.status == Status.PENDING


def _may_cancel(order: Order) -> bool:
    return _awaits_payment(order) or (order.status == Status.PAID and not order.amount)


def _acts() -> dict[str, Act]:
    own = [
        Act("cancel", _("Cancel order"), ReasonForm, support.cancel, _may_cancel),
        Act("extend", _("Extend"), ExtensionForm, support.extend, _awaits_payment),
    ]
    return {act.name: act for act in own + collect("admin", "ORDER_BUTTONS")}


@admin.register(Order)
class OrderAdmin(OrderSearch, Linked, Extensible, RecordAdmin):
    list_display = (
        "id",
        "status_in_full",
        "quantity",
        "money",
        "buyer",
        "sale_link",
        "sku",
        "reference",
        "created_at",
    )
    fields = (
        *list_display[1:-1],
        "name",
        "variant_name",
        "delivery_address",
        "source",
        "units_refunded",
        "pay_by",
        "idempotency_key",
    )
    list_filter = (SaleFilter, "status", OverdueFilter, "refund_due", "dispute")
    list_select_related = ()
    order_field = "pk"

    def get_queryset(self, request: HttpRequest) -> Any:
        real = super().get_queryset(request).exclude(OF_A_REHEARSAL)
        refunded = Payment.objects.filter(
            order_id=OuterRef("pk"), state=Payment.State.APPLIED, refunded_amount__gt=0
        )
        return real.annotate(has_refunds=Exists(refunded)).prefetch_related("sale__goods")

    def get_urls(self) -> list[Any]:
        protect = self.admin_site.admin_view
        return [
            path("<int:order_id>/act/<slug:name>/", protect(self.act), name="order_act"),
            *super().get_urls(),
        ]

    def render_change_form(self, request: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        order = context["original"]
        context["acts"] = {
            name: act.label
            for name, act in _acts().items()
            if act.fits(order) and request.user.has_perm(act.permission)
        }
        context["timeline"] = timeline(order, request.user)
        context["lists"] = related_lists(
            request.user, f"?q={order.pk}", Payment, Event, StockMovement
        )
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description=_("amount"))
    def money(self, order: Order) -> str:
        return with_currency(order.amount, order.currency)

    @admin.display(description=_("address"))
    def delivery_address(self, order: Order) -> str:
        if not order.address:
            return str(_("Not given yet")) if order.needs_address else "–"
        parts = ((label, order.address.get(part)) for part, label in ADDRESS_PARTS.items())
        return format_html_join("", "<div>{}: {}</div>", (each for each in parts if each[1]))

    @admin.display(description=_("units refunded"))
    def units_refunded(self, order: Order) -> int:
        return refunded_units(order)

    @admin.display(description=_("status"))
    def status_in_full(self, order: Any) -> str:
        parts = [order.get_status_display(), order.get_failure_display()]
        if order.status == Status.PAID and (order.refunded_quantity or order.has_refunds):
            parts.append(_("Refunded in part"))
        status = " · ".join(map(str, filter(None, [*parts, order.get_dispute_display()])))
        if not order.refund_due:
            return status
        return format_html('{} <strong class="owed">{}</strong>', status, _("Refund due"))

    def act(self, request: HttpRequest, order_id: int, name: str) -> HttpResponse:
        if not (act := _acts().get(name)):
            raise Http404
        if not request.user.has_perm(act.permission):
            raise PermissionDenied
        order = get_object_or_404(Order, pk=order_id)
        form = act.form(request.POST if request.method == "POST" else None, order)
        context = {"title": act.label, "form": form, "order": order, "price": self.money(order)}
        try:
            if form.is_bound and carry_out(request, act.run, form):
                return redirect("admin:orders_order_change", order.pk)
        except REFUSALS as refusal:
            add_refusal(form, refusal)
        return admin_page(request, form.page, context)
