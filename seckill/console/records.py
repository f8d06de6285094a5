"""The lists of what only the services write, such as orders, payments and the ledger."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.translation import gettext_lazy as _

from inventory.models import StockMovement, Variant
from orders.models import Event, Order, Payment, RejectedClaim
from orders.payments.apply import mark_refunded
from orders.serializers import PaymentSerializer
from orders.webhooks.delivery import is_gone, resend
from seckill.console.base import RecordAdmin, download
from seckill.console.filters import ExactSearch, SaleFilter
from seckill.console.history import log_action
from seckill.spreadsheets.export import orders_csv


@admin.register(Order)
class OrderAdmin(ExactSearch, RecordAdmin):
    actions = ("export",)
    list_display = (
        "id",
        "status",
        "amount",
        "buyer",
        "sale",
        "sku",
        "reference",
        "refund_due",
        "created_at",
    )
    list_filter = (SaleFilter, "status")
    list_select_related = ()
    order_field, text_fields = "pk", ("buyer", "reference")
    search_fields = ("buyer",)
    search_help_text = _("An order ID, a buyer's exact name, or a reference.")

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("sale__goods")

    @admin.action(description=_("Export as CSV"), permissions=["view"])
    def export(self, request: HttpRequest, queryset: Any) -> StreamingHttpResponse:
        return download("orders.csv", orders_csv(queryset.prefetch_related(None)))


@admin.register(Payment)
class PaymentAdmin(ExactSearch, RecordAdmin):
    actions = ("refunded",)
    list_display = ("payment_id", "order_id", "money", "state", "reason", "received_at")
    list_filter = ("state",)
    order_field, text_fields = "order_id", ("payment_id",)
    search_fields = ("payment_id",)

    @admin.display(description=_("amount"))
    def money(self, payment: Payment) -> str:
        return f"{PaymentSerializer().get_amount(payment)} {payment.currency}"

    @admin.action(description=_("Mark as refunded"), permissions=["act"])
    def refunded(self, request: HttpRequest, queryset: Any) -> None:
        due = list(queryset.filter(state=Payment.State.REFUND_DUE))
        for payment in due:
            log_action(request.user, mark_refunded(payment=payment), "Marked as refunded.")
        self.message_user(request, _("Marked as refunded: %d") % len(due))


@admin.register(Event)
class EventAdmin(RecordAdmin):
    actions = ("send_again",)
    list_display = ("message_id", "type", "state", "attempts", "due_at", "last_error")
    list_filter = ("state",)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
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
