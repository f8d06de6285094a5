"""Lists the rows that only the services write, such as payments and the ledger.

No form edits these rows. An action on some of them says how many it changed, and how many it
skipped and why.
"""

from typing import Any

from django.contrib import admin, messages
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from inventory.common.money import format_amount, with_currency
from inventory.models import OF_A_REHEARSAL, StockMovement, Variant
from orders.models import Loss, Payment, RefusedCallback, RejectedClaim
from orders.reconciliation.losses import as_lines
from orders.settlement import give_up
from seckill.console.base import Extensible, RecordAdmin, report_counts
from seckill.console.filters import OwedFilter, SaleFilter, SaleOfOrderFilter
from seckill.console.history import log_actions
from seckill.console.links import Linked
from seckill.console.refusals import REFUSALS, in_plain_words
from seckill.console.search import OrderSearch


def _amount_of(name: str) -> Any:
    """Makes a column that shows one of a payment's amounts with its currency's decimals."""

    @admin.display(description=Payment._meta.get_field(name).verbose_name)  # type: ignore[union-attr]
    def show(self: Any, payment: Payment) -> str:
        return format_amount(getattr(payment, name), payment.currency)

    return show


@admin.register(Payment)
class PaymentAdmin(OrderSearch, Linked, Extensible, RecordAdmin):
    list_display = (
        "payment_id",
        "order_link",
        "money",
        "status_in_full",
        "reason",
        "provider",
        "received_at",
    )
    fields = (
        *list_display,
        *("obstacle", "shipping_and_tax", "discount", "given_back", "extra_given_back"),
        *("failed_refunds", "lost", "paid_at", "refunded_at"),
    )
    list_filter = (SaleOfOrderFilter, "state", OwedFilter, "dispute")
    shipping_and_tax = _amount_of("extra_amount")
    discount = _amount_of("discount_amount")
    given_back = _amount_of("refunded_amount")
    extra_given_back = _amount_of("refunded_extra_amount")
    failed_refunds = _amount_of("failed_refund_amount")
    lost = _amount_of("lost_amount")

    @admin.display(description=_("amount"))
    def money(self, payment: Payment) -> str:
        return with_currency(payment.amount, payment.currency)

    @admin.display(description=_("state"))
    def status_in_full(self, payment: Payment) -> str:
        parts = payment.get_state_display(), payment.get_dispute_display()
        state = " · ".join(map(str, filter(None, parts)))
        if not payment.failed_refund_amount:
            return state
        return format_html('{} <strong class="owed">{}</strong>', state, _("A refund failed"))


@admin.register(RefusedCallback)
class RefusedCallbackAdmin(RecordAdmin):
    """Lists refused callbacks, which an operator deletes after dealing with them."""

    fields = ("received_at", "provider", "reason", "content")
    list_display = fields[:3]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return admin.ModelAdmin.has_delete_permission(self, request, obj)


@admin.register(StockMovement)
class MovementAdmin(OrderSearch, Linked, RecordAdmin):
    fields = list_display = (
        "number",
        "sale_link",
        "kind",
        "sku",
        "stock_delta",
        "units",
        "order_link",
        "reason",
        "created_at",
    )
    list_filter = (SaleFilter, "kind")
    list_select_related = ("sale__goods",)

    def get_queryset(self, request: HttpRequest) -> Any:
        variant = Variant.objects.filter(sale=OuterRef("sale"), number=OuterRef("variant"))
        real = super().get_queryset(request).exclude(OF_A_REHEARSAL)
        return real.annotate(sku=Subquery(variant.values("sku")))

    @admin.display(description=_("SKU"))
    def sku(self, movement: Any) -> str:
        return movement.sku


class ReviewedAdmin(RecordAdmin):
    actions = ("mark_reviewed",)
    list_filter = ("reviewed",)

    def review(self, row: Any) -> None:
        raise NotImplementedError

    @admin.action(description=_("Mark as reviewed"), permissions=["act"])
    def mark_reviewed(self, request: HttpRequest, queryset: Any) -> None:
        selected, reviewed = queryset.count(), []
        try:
            for row in queryset.filter(reviewed=False):
                self.review(row)
                reviewed.append(row)
        except REFUSALS as refusal:
            messages.error(request, in_plain_words(refusal))
            selected = len(reviewed)
        log_actions(request.user, reviewed, _("Marked as reviewed."))
        report_counts(
            request,
            done=(_("Marked as reviewed: %d"), len(reviewed)),
            skipped=(
                _("Skipped, because they were already reviewed: %d"),
                selected - len(reviewed),
            ),
        )


@admin.register(RejectedClaim)
class RejectedClaimAdmin(Linked, ReviewedAdmin):
    fields = list_display = ("created_at", "sale_link", "reason", "content", "reviewed")
    list_select_related = ("sale__goods",)
    ordering = ["-created_at"]

    def review(self, row: RejectedClaim) -> None:
        give_up(link=row)


@admin.register(Loss)
class LossAdmin(ReviewedAdmin):
    fields = ("created_at", "sale_id", "reviewed", "lines")
    list_display = ("created_at", "sale_id", "count", "reviewed")

    def review(self, row: Loss) -> None:
        row.reviewed = True
        row.save(update_fields=["reviewed"])

    @admin.display(description=_("lost orders"))
    def count(self, loss: Loss) -> int:
        return len(loss.orders)

    @admin.display(description=_("lost orders"))
    def lines(self, loss: Loss) -> str:
        return "\n".join(as_lines([loss]))
