"""A payment, the later news of it, and what keeps either from being lost on its way."""

from decimal import Decimal
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from orders.models.orders import dispute_field

PAID_DIGITS, PAID_DECIMALS = 24, 6


def _paid(label: Any, **options: Any) -> Any:
    return models.DecimalField(
        label, max_digits=PAID_DIGITS, decimal_places=PAID_DECIMALS, **options
    )


class Payment(models.Model):
    """A payment's state changes only by the table in orders/payments/transitions.py."""

    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting for its order")
        APPLIED = "applied", _("Applied")
        REFUND_DUE = "refund_due", _("Refund due")
        REFUNDED = "refunded", _("Refunded")
        FAILED = "failed", _("Failed")
        UNMATCHED = "unmatched", _("For none of these orders")

    class Reason(models.TextChoices):
        LATE = "late", _("The order was no longer open")
        TWICE = "already_paid", _("The order was already paid")
        WRONG_AMOUNT = "wrong_amount", _("Wrong amount")
        WRONG_CURRENCY = "wrong_currency", _("Wrong currency")
        UNKNOWN_ORDER = "unknown_order", _("No such order")
        REFUND_FAILED = "refund_failed", _("Its refund failed")

    class Obstacle(models.TextChoices):
        """This kept a payment that was `late` from paying its order."""

        CANCELLED = "cancelled", _("The order was cancelled.")
        ARCHIVED = "archived", _("The sale is archived.")
        ENDED = "ended", _("An operator has ended the sale.")
        PAUSED = "paused", _("The sale is paused.")
        TOO_LATE = "too_late", _("The sale accepts no late payments.")
        BLOCKED = "blocked", _("The buyer is blocked.")
        WAITERS = "waiters", _("Other buyers are waiting for the order's units.")
        SOLD = "sold", _("The order's units are no longer on sale.")
        LIMIT = "limit", _("The buyer would pass the limit per buyer.")
        CAMPAIGN_LIMIT = "campaign", _("The buyer has reached the campaign's limit.")

    payment_id = models.CharField(_("payment ID"), max_length=255, db_collation="C")
    # `order_id` is no foreign key, since a payment may come before its order is stored.
    order_id = models.BigIntegerField(_("order"), db_index=True)
    provider = models.CharField(_("provider"), max_length=16, blank=True, db_default="")
    amount = _paid(_("amount"))
    extra_amount = _paid(_("shipping and tax"), db_default=0)  # `amount` includes this part.
    discount_amount = _paid(_("discount"), db_default=0)  # This was taken off the order's price.
    # The next five are what the payment's notices add up to. See seckill/features/refunds/.
    refunded_amount = _paid(_("refunded amount"), db_default=0)
    refunded_extra_amount = _paid(_("refunded shipping and tax"), db_default=0)
    failed_refund_amount = _paid(_("failed refunds that are still owed"), db_default=0)
    lost_amount = _paid(_("lost in disputes"), db_default=0)
    dispute = dispute_field()
    currency = models.CharField(_("currency"), max_length=3)
    state = models.CharField(_("state"), max_length=10, choices=State)
    reason = models.CharField(_("reason"), max_length=16, choices=Reason, blank=True)
    obstacle = models.CharField(
        _("why it could not pay its order"),
        max_length=9,
        choices=Obstacle,
        blank=True,
        db_default="",
    )
    # `received_at` is when the callback reached the gate, and `paid_at` is what its sender says.
    received_at = models.DateTimeField(_("received at"))
    paid_at = models.DateTimeField(_("paid at"), null=True)
    refunded_at = models.DateTimeField(_("refunded at"), null=True)

    class Meta:
        verbose_name = _("payment")
        verbose_name_plural = _("payments")
        constraints = [
            models.UniqueConstraint(
                name="payment_once", fields=["payment_id"], condition=~Q(state="failed")
            ),
            models.UniqueConstraint(
                name="failure_once", fields=["payment_id"], condition=Q(state="failed")
            ),
            models.UniqueConstraint(
                name="order_paid_once", fields=["order_id"], condition=Q(state="applied")
            ),
        ]
        indexes = [
            models.Index(name="payment_by_state", fields=["state", "id"]),
            models.Index(
                name="payment_refund_failed", fields=["id"], condition=Q(failed_refund_amount__gt=0)
            ),
        ]

    def __str__(self) -> str:
        return self.payment_id

    @property
    def is_owed(self) -> bool:
        return self.state == self.State.REFUND_DUE or self.failed_refund_amount > 0

    @property
    def owed_amount(self) -> Decimal:
        """A payment that paid no order is owed whole. Of any other, only failed refunds are."""
        if self.state == self.State.REFUND_DUE and self.reason != self.Reason.REFUND_FAILED:
            return self.amount - self.refunded_amount
        return self.failed_refund_amount


# The shop owes all or a part of such a payment back.
OWED = Q(state=Payment.State.REFUND_DUE) | Q(failed_refund_amount__gt=0)
# Such a payment paid its order, and may have been refunded since. Any other has a `reason`.
PAID_ITS_ORDER = Q(state__in=(Payment.State.APPLIED, Payment.State.REFUNDED), reason="")


class NoticeKind(models.TextChoices):
    PROCESSING = "processing"
    RESERVED = "reserved"  # The money is authorised, and the shop has yet to capture it.
    # Another event describes the same payment: with its shipping and tax, which is the notice's
    # `amount`, with its discount, or in another currency.
    TERMS = "extra"
    REFUND = "refund"
    RECORDED = "recorded"  # An operator says that they gave this much back.
    REFUND_FAILED = "unrefunded"
    DISPUTED = "disputed"
    WON = "won"
    LOST = "lost"


class Notice(models.Model):
    """A notice is other news of a payment. It waits until its order or its payment is stored."""

    kind = models.CharField(max_length=10, choices=NoticeKind)
    payment_id = models.CharField(max_length=255, blank=True)
    order_id = models.BigIntegerField(default=0)
    # `refund_id` names a refund or a dispute. A refund without one gives the total refunded so far.
    refund_id = models.CharField(max_length=255, blank=True)
    amount = _paid(None, null=True)  # A notice without an amount is about the whole payment.
    extra_amount = _paid(None, default=0, db_default=0)  # This much of a refund is not for goods.
    discount_amount = _paid(None, default=0, db_default=0)
    currency = models.CharField(max_length=3, blank=True, db_default="")  # Or else the payment's.
    whole_amount = _paid(None, null=True)  # This is the whole payment, in the notice's currency.
    occurred_at = models.DateTimeField(null=True)  # This is by the sender's clock.
    received_at = models.DateTimeField()
    is_waiting = models.BooleanField(default=True)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                name="notice_once",
                fields=[
                    *("payment_id", "kind", "order_id", "refund_id", "amount", "extra_amount"),
                    *("discount_amount", "currency", "whole_amount", "occurred_at"),
                ],
                nulls_distinct=False,
            )
        ]
        indexes = [
            models.Index(name="notice_waiting", fields=["id"], condition=Q(is_waiting=True)),
            models.Index(name="notice_reserved", fields=["id"], condition=Q(kind="reserved")),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.payment_id}"

    @property
    def state(self) -> str:
        return "waiting" if self.is_waiting else "applied"


class RefusedCallback(models.Model):
    """This callback was well signed but unusable. It is kept, since it may stand for real money."""

    digest = models.CharField(max_length=64, unique=True, editable=False)
    provider = models.CharField(_("provider"), max_length=16, blank=True)
    reason = models.TextField(_("reason"))
    content = models.TextField(_("content"))
    received_at = models.DateTimeField(_("received at"), auto_now_add=True)

    class Meta:
        default_permissions = ("delete", "view")
        verbose_name = _("refused callback")
        verbose_name_plural = _("refused callbacks")

    def __str__(self) -> str:
        return str(self.pk)


class CallbackReceiver(models.Model):
    """A row stands for a web process that takes callbacks. See orders/payments/receivers.py."""

    id = models.UUIDField(primary_key=True)
    recorded_until = models.DateTimeField()  # Every callback that arrived before this is stored.
    seen_at = models.DateTimeField()
    stopped = models.BooleanField()

    def __str__(self) -> str:
        return str(self.pk)
