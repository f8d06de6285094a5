from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from orders.models import Payment
from orders.payments import mark_refunded
from orders.serializers import PaymentSerializer
from seckill.console.base import RecordAdmin
from seckill.console.filters import ExactSearch
from seckill.console.history import log_action


@admin.register(Payment)
class PaymentAdmin(ExactSearch, RecordAdmin):
    actions = ("refunded",)
    list_display = ("payment_id", "order_id", "money", "state", "reason", "received_at")
    list_filter = ("state",)
    order_field, text_field = "order_id", "payment_id"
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
