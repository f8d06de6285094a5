"""The lists of what only the services write, such as payments and the ledger."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from inventory.common.money import format_amount
from inventory.models import StockMovement, Variant
from orders.models import Event, Payment, RefusedCallback, RejectedClaim
from orders.payments.refunds import mark_refunded
from orders.webhooks import outbox
from orders.webhooks.delivery import is_gone, resend
from seckill.console.base import RecordAdmin
from seckill.console.filters import ExactSearch, SaleFilter
from seckill.console.history import log_action


@admin.register(Payment)
class PaymentAdmin(ExactSearch, RecordAdmin):
    actions = ("refunded",)
    list_display = ("payment_id", "order_id", "money", "state", "reason", "provider", "received_at")
    fields = (*list_display, "shipping_and_tax", "given_back", "paid_at", "refunded_at")
    list_filter = ("state",)
    order_field, text_fields = "order_id", ("payment_id",)
    search_fields = ("payment_id",)

    @admin.display(description=_("amount"))
    def money(self, payment: Payment) -> str:
        return f"{format_amount(payment.amount, payment.currency)} {payment.currency}"

    @admin.display(description=_("shipping and tax"))
    def shipping_and_tax(self, payment: Payment) -> str:
        return format_amount(payment.extra_amount, payment.currency)

    @admin.display(description=_("refunded amount"))
    def given_back(self, payment: Payment) -> str:
        return format_amount(payment.refunded_amount, payment.currency)

    @admin.action(description=_("Mark as refunded"), permissions=["act"])
    def refunded(self, request: HttpRequest, queryset: Any) -> None:
        due = list(queryset.filter(state=Payment.State.REFUND_DUE))
        for payment in due:
            log_action(request.user, mark_refunded(payment=payment), "Marked as refunded.")
        self.message_user(request, _("Marked as refunded: %d") % len(due))


@admin.register(RefusedCallback)
class RefusedCallbackAdmin(RecordAdmin):
    """An operator deletes one when it has been dealt with."""

    fields = ("received_at", "provider", "reason", "content")
    list_display = fields[:3]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return admin.ModelAdmin.has_delete_permission(self, request, obj)


@admin.register(Event)
class EventAdmin(RecordAdmin):
    actions = ("send_again",)
    list_display = ("message_id", "type", "state", "attempts", "due_at", "last_error")
    list_filter = ("state",)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        outbox.unpack()
        if request.method == "GET" and is_gone():
            warning = _("The shop answered 410 Gone, so nothing is sent. Use Send again to resume.")
            self.message_user(request, warning, messages.ERROR)
        return super().changelist_view(request, extra_context)

    @admin.action(description=_("Send again"), permissions=["act"])
    def send_again(self, request: HttpRequest, queryset: Any) -> None:
        self.message_user(request, _("Queued again: %d") % resend(events=queryset))


@admin.register(StockMovement)
class MovementAdmin(RecordAdmin):
    fields = list_display = (
        "sale",
        "number",
        "kind",
        "sku",
        "stock_delta",
        "units",
        "order_id",
        "reason",
        "created_at",
    )
    list_filter = (SaleFilter, "kind")
    list_select_related = ("sale__goods",)

    def get_queryset(self, request: HttpRequest) -> Any:
        variant = Variant.objects.filter(sale=OuterRef("sale"), number=OuterRef("variant"))
        return super().get_queryset(request).annotate(sku=Subquery(variant.values("sku")))

    @admin.display(description=_("SKU"))
    def sku(self, movement: Any) -> str:
        return movement.sku


@admin.register(RejectedClaim)
class RejectedClaimAdmin(RecordAdmin):
    actions = ("mark_reviewed",)
    fields = list_display = ("created_at", "sale", "reason", "content", "reviewed")
    list_filter = ("reviewed",)
    list_select_related = ("sale__goods",)

    @admin.action(description=_("Mark as reviewed"), permissions=["act"])
    def mark_reviewed(self, request: HttpRequest, queryset: Any) -> None:
        for claim in queryset.filter(reviewed=False):
            log_action(request.user, claim, "Marked as reviewed.")
        self.message_user(request, _("Marked as reviewed: %d") % queryset.update(reviewed=True))
