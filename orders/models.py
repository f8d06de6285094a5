import uuid

from django.db import models
from django.db.models import F, Q
from django.utils.translation import gettext_lazy as _

from inventory.common.idempotency import MAX_KEY_LENGTH
from inventory.models import MAX_BUYER_LENGTH, Sale


class Status(models.TextChoices):
    PENDING = "pending_payment", _("Awaiting payment")
    PAID = "paid", _("Paid")
    CANCELLED = "cancelled", _("Cancelled")
    EXPIRED = "expired", _("Expired")
    FAILED = "failed", _("Failed")


LIVE = (Status.PENDING, Status.PAID)


class Failure(models.TextChoices):
    SOLD_OUT = "sold_out", _("Sold out")
    LIMIT_REACHED = "limit_reached", _("Limit reached")
    DUPLICATE = "duplicate", _("Duplicate")


class Order(models.Model):
    id = models.BigIntegerField("ID", primary_key=True)
    sale = models.ForeignKey(
        Sale, models.PROTECT, related_name="orders", db_index=False, verbose_name=_("sale")
    )
    buyer = models.CharField(_("buyer"), max_length=MAX_BUYER_LENGTH, db_collation="C")
    idempotency_key = models.CharField(max_length=MAX_KEY_LENGTH, db_collation="C")
    quantity = models.IntegerField(_("quantity"))
    amount = models.DecimalField(_("amount"), max_digits=16, decimal_places=2)
    currency = models.CharField(_("currency"), max_length=3)
    status = models.CharField(_("status"), max_length=16, choices=Status)
    failure = models.CharField(_("failure"), max_length=16, choices=Failure, blank=True)
    refund_due = models.BooleanField(_("refund due"), db_default=False)
    created_at = models.DateTimeField(_("created at"))
    pay_by = models.DateTimeField(_("pay by"))

    class Meta:
        verbose_name = _("order")
        verbose_name_plural = _("orders")
        constraints = [
            models.CheckConstraint(name="order_has_units", condition=Q(quantity__gt=0)),
            models.UniqueConstraint(
                name="order_once_per_key",
                fields=["sale", "buyer", "idempotency_key"],
                condition=~Q(status=Status.FAILED),
            ),
        ]
        indexes = [
            models.Index(name="order_by_sale", fields=["sale", "id"]),
            models.Index(name="order_by_buyer", fields=["buyer", "id"]),
            models.Index(name="order_due", fields=["pay_by"], condition=Q(status=Status.PENDING)),
        ]

    def __str__(self) -> str:
        return str(self.pk)


class Holding(models.Model):
    """The units of one buyer's live orders in one sale. Its constraint is the limit per buyer."""

    pk = models.CompositePrimaryKey("sale", "buyer")
    sale = models.ForeignKey(Sale, models.PROTECT, related_name="holdings", db_index=False)
    buyer = models.CharField(max_length=MAX_BUYER_LENGTH, db_collation="C")
    units = models.IntegerField()
    max_units = models.IntegerField()

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="holding_within_limit", condition=Q(units__gte=0, units__lte=F("max_units"))
            ),
        ]

    def __str__(self) -> str:
        return f"{self.sale_id}/{self.buyer}"


class Payment(models.Model):
    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting for its order")
        APPLIED = "applied", _("Applied")
        REFUND_DUE = "refund_due", _("Refund due")
        REFUNDED = "refunded", _("Refunded")
        FAILED = "failed", _("Failed")

    class Reason(models.TextChoices):
        LATE = "late", _("The order was no longer open")
        TWICE = "already_paid", _("The order was already paid")
        WRONG_AMOUNT = "wrong_amount", _("Wrong amount")
        WRONG_CURRENCY = "wrong_currency", _("Wrong currency")
        UNKNOWN_ORDER = "unknown_order", _("No such order")

    payment_id = models.CharField(_("payment ID"), max_length=255)
    order_id = models.BigIntegerField(_("order"), db_index=True)  # May come before its order.
    amount = models.DecimalField(_("amount"), max_digits=24, decimal_places=6)
    currency = models.CharField(_("currency"), max_length=3)
    state = models.CharField(_("state"), max_length=10, choices=State)
    reason = models.CharField(_("reason"), max_length=16, choices=Reason, blank=True)
    received_at = models.DateTimeField(_("received at"), auto_now_add=True)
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
        indexes = [models.Index(name="payment_by_state", fields=["state", "id"])]

    def __str__(self) -> str:
        return self.payment_id


class Event(models.Model):
    """A webhook for the shop, written in the transaction that it reports."""

    class State(models.TextChoices):
        PENDING = "pending", _("Pending")
        DELIVERED = "delivered", _("Delivered")
        FAILED = "failed", _("Failed")

    message_id = models.UUIDField(_("message ID"), default=uuid.uuid4)
    type = models.CharField(_("type"), max_length=32)
    body = models.TextField(_("body"))
    state = models.CharField(_("state"), max_length=10, choices=State, default=State.PENDING)
    attempts = models.IntegerField(_("attempts"), default=0)
    due_at = models.DateTimeField(_("due at"))
    last_error = models.CharField(_("last error"), max_length=200, blank=True)

    class Meta:
        verbose_name = _("webhook")
        verbose_name_plural = _("webhooks")
        indexes = [models.Index(name="event_due", fields=["state", "due_at"])]

    def __str__(self) -> str:
        return f"{self.type} {self.message_id}"
