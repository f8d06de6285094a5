"""These models are PostgreSQL's record of orders, payments and events.

Any step may run twice, so constraints keep the promises: one order for a key, no buyer over the
limit, and one applied payment for an order.
"""

import uuid
from typing import Any

from django.db import models
from django.db.models import F, Func, Q, Value
from django.db.models.functions import Cast, Now
from django.utils.translation import gettext_lazy as _

from inventory.common.idempotency import MAX_KEY_LENGTH
from inventory.common.money import MAX_DECIMALS, AmountField
from inventory.models import MAX_BUYER_LENGTH, MAX_NAME_LENGTH, Sale

PAID_DIGITS, PAID_DECIMALS = 24, 6


class Status(models.TextChoices):
    PENDING = "pending_payment", _("Awaiting payment")
    PAID = "paid", _("Paid")
    CANCELLED = "cancelled", _("Cancelled")
    EXPIRED = "expired", _("Expired")
    FAILED = "failed", _("Failed")
    REFUNDED = "refunded", _("Refunded")


# An order *holds* its units while they count as sold, and against its buyer's limit. This is the
# one statement of that rule, in SQL. It no longer holds those that a refund has returned.
HOLDS_UNITS = "(status IN ('pending_payment', 'paid') OR status = 'refunded' AND NOT restocked)"
HELD_UNITS = f"(CASE WHEN {HOLDS_UNITS} THEN quantity - returned_quantity ELSE 0 END)"
# An erased buyer's name starts with this prefix, which no token may use.
ERASED = "seckill:erased:"


class Failure(models.TextChoices):
    SOLD_OUT = "sold_out", _("Sold out")
    LIMIT_REACHED = "limit_reached", _("Limit reached")
    DUPLICATE = "duplicate", _("Duplicate")


class Dispute(models.TextChoices):
    """An order or a payment with several disputes shows the one that comes first here."""

    LOST = "lost", _("Dispute lost")
    OPEN = "open", _("Disputed")
    WON = "won", _("Dispute won")


def _dispute() -> Any:
    return models.CharField(_("dispute"), max_length=4, choices=Dispute, blank=True, db_default="")


class Order(models.Model):
    id = models.BigIntegerField("ID", primary_key=True)
    sale = models.ForeignKey(
        Sale, models.PROTECT, related_name="orders", db_index=False, verbose_name=_("sale")
    )
    buyer = models.CharField(_("buyer"), max_length=MAX_BUYER_LENGTH, db_collation="C")
    idempotency_key = models.CharField(
        _("idempotency key"), max_length=MAX_KEY_LENGTH, db_collation="C"
    )
    # `variant` is the variant's `number` within the sale.
    variant = models.IntegerField(default=0, db_default=0, editable=False)
    sku = models.CharField(_("SKU"), max_length=MAX_NAME_LENGTH, blank=True, db_default="")
    reference = models.CharField(
        _("reference"), max_length=MAX_NAME_LENGTH, blank=True, db_default="", db_collation="C"
    )
    quantity = models.IntegerField(_("quantity"))
    amount = AmountField(_("amount"), max_digits=14 + MAX_DECIMALS, decimal_places=MAX_DECIMALS)
    currency = models.CharField(_("currency"), max_length=3)
    status = models.CharField(_("status"), max_length=16, choices=Status)
    failure = models.CharField(_("failure"), max_length=16, choices=Failure, blank=True)
    refund_due = models.BooleanField(_("refund due"), db_default=False)
    created_at = models.DateTimeField(_("created at"))
    pay_by = models.DateTimeField(_("pay by"))
    paid_at = models.DateTimeField(_("paid at"), null=True)
    # A trigger in PostgreSQL sets `updated_at` at each change.
    updated_at = models.DateTimeField(_("updated at"), db_default=Now())
    # `was_processing` is set once a payment in progress has extended the deadline.
    was_processing = models.BooleanField(db_default=False, editable=False)
    # `refunded_quantity` counts the units that were refunded while the rest stayed paid.
    refunded_quantity = models.IntegerField(db_default=0, editable=False)
    # `returned_quantity` counts the refunded units that are back on sale. Once all of the order's
    # units are, it is `restocked`.
    returned_quantity = models.IntegerField(db_default=0, editable=False)
    restocked = models.BooleanField(_("units returned after a refund"), db_default=False)
    dispute = _dispute()
    checkouts = models.IntegerField(db_default=0, editable=False)  # It has had this many.

    class Meta:
        verbose_name = _("order")
        verbose_name_plural = _("orders")
        permissions = [
            ("cancel_order", "Can cancel order"),
            ("extend_order", "Can extend order"),
            ("pay_order", "Can record the payment of an order"),
            ("refund_order", "Can record the refund of an order"),
            ("erase_buyer", "Can erase buyer"),
        ]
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
            models.Index(
                name="order_by_reference", fields=["reference"], condition=~Q(reference="")
            ),
            models.Index(name="order_by_update", fields=["updated_at"]),
            models.Index(name="order_due", fields=["pay_by"], condition=Q(status=Status.PENDING)),
        ]

    def __str__(self) -> str:
        return str(self.pk)


class Holding(models.Model):
    """A holding counts the units that one buyer's orders hold in a sale, and enforces the limit."""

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

    payment_id = models.CharField(_("payment ID"), max_length=255)
    # `order_id` is no foreign key, since a payment may come before its order is stored.
    order_id = models.BigIntegerField(_("order"), db_index=True)
    provider = models.CharField(_("provider"), max_length=16, blank=True, db_default="")
    amount = _paid(_("amount"))
    extra_amount = _paid(_("shipping and tax"), db_default=0)  # `amount` includes this part.
    discount_amount = _paid(_("discount"), db_default=0)  # This was taken off the order's price.
    # The next four are what the payment's notices add up to. See orders/payments/tally.py.
    refunded_amount = _paid(_("refunded amount"), db_default=0)
    failed_refund_amount = _paid(_("failed refunds that are still owed"), db_default=0)
    lost_amount = _paid(_("lost in disputes"), db_default=0)
    dispute = _dispute()
    currency = models.CharField(_("currency"), max_length=3)
    state = models.CharField(_("state"), max_length=10, choices=State)
    reason = models.CharField(_("reason"), max_length=16, choices=Reason, blank=True)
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


# The shop owes all or a part of such a payment back.
OWED = Q(state=Payment.State.REFUND_DUE) | Q(failed_refund_amount__gt=0)
# Such a payment paid its order, and may have been refunded since. Any other has a `reason`.
PAID_ITS_ORDER = Q(state__in=(Payment.State.APPLIED, Payment.State.REFUNDED), reason="")


class Notice(models.Model):
    """A notice is other news of a payment. It waits until its order or its payment is stored."""

    class Kind(models.TextChoices):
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

    kind = models.CharField(max_length=10, choices=Kind)
    payment_id = models.CharField(max_length=255, blank=True)
    order_id = models.BigIntegerField(default=0)
    # `refund_id` names a refund or a dispute. A refund without one gives the total refunded so far.
    refund_id = models.CharField(max_length=255, blank=True)
    amount = _paid(None, null=True)  # A notice without an amount is about the whole payment.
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
                    *("payment_id", "kind", "order_id", "refund_id", "amount"),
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


class Checkouts(models.QuerySet["Checkout"]):
    def end(self, state: str, **more: Any) -> None:
        """End those that have not ended, and forget what was kept only to call their provider."""
        forgotten = {"ask_at": None, "address": "", "return_url": "", "url": ""}
        unended = self.filter(state__in=Checkout.UNENDED)
        unended.update(state=state, asked_at=Now(), **forgotten, **more)


class Checkout(models.Model):
    """A buyer can pay for an order here, until it is closed. See orders/payments/checkouts/."""

    class State(models.TextChoices):
        OPEN = "open", _("Open")
        CLOSING = "closing", _("Being closed")
        LAPSING = "lapsing", _("Cannot be closed, and will lapse")
        CLOSED = "closed", _("Closed")
        PAID = "paid", _("Paid")
        UNANSWERED = "unanswered", _("Not answered")

    class Device(models.TextChoices):
        DESKTOP = "desktop"
        MOBILE = "mobile"

    UNENDED = (State.OPEN, State.CLOSING, State.LAPSING)

    order = models.ForeignKey(Order, models.PROTECT, db_index=False)
    number = models.IntegerField()  # An order's checkouts count from 1.
    provider = models.CharField(max_length=16, blank=True)  # It is empty for the shop's own.
    state = models.CharField(max_length=10, choices=State)
    # These terms are stored, since a repeated call must send exactly the same.
    device = models.CharField(max_length=7, choices=Device, blank=True)
    title = models.TextField(blank=True)
    return_url = models.TextField(blank=True)
    address = models.TextField(blank=True)  # WeChat Pay asks for the buyer's IP address.
    expires_at = models.DateTimeField()  # The checkout lapses by itself at this time.
    created_at = models.DateTimeField()
    busy_until = models.DateTimeField()  # No other request calls to open it before this time.
    url = models.TextField(blank=True)
    remote_id = models.TextField(blank=True)
    linked_at = models.DateTimeField(null=True)
    ask_at = models.DateTimeField(null=True)  # Beat next calls the provider at this time.
    asked_at = models.DateTimeField(null=True)
    tries = models.IntegerField(default=0)
    error = models.CharField(max_length=200, blank=True)  # The last call ended with this.
    holds_until = models.DateTimeField(null=True)  # After this time, its order waits no longer.

    objects = Checkouts.as_manager()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(name="checkout_number", fields=["order", "number"]),
            models.UniqueConstraint(
                name="one_open_checkout", fields=["order"], condition=Q(state="open")
            ),
        ]
        indexes = [
            models.Index(
                name="checkout_due",
                fields=["provider", "state", "ask_at"],
                condition=Q(ask_at__isnull=False),
            ),
            models.Index(name="checkout_failing", fields=["asked_at"], condition=~Q(error="")),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        """Seckill gives the provider this name, which must be new for each checkout."""
        return f"{self.order_id}_{self.number}" if self.number > 1 else str(self.order_id)


class ClosingLease(models.Model):
    """A row says which beat may call one provider now."""

    provider = models.CharField(primary_key=True, max_length=16)
    owner = models.UUIDField()
    ends_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.provider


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


class RejectedClaim(models.Model):
    """This claim can never become an order, so it is kept for review as Redis had it."""

    class Reason(models.TextChoices):
        MALFORMED = "malformed", _("Its fields cannot be stored")
        ID_TAKEN = "id_taken", _("Its order ID belongs to another order")

    sale = models.ForeignKey(Sale, models.PROTECT, related_name="+", verbose_name=_("sale"))
    stream_id = models.CharField(max_length=41)
    # `content` has the claim's names and values, written as Python writes bytes.
    content = models.TextField(_("content"))
    reason = models.CharField(_("reason"), max_length=16, choices=Reason)
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)
    reviewed = models.BooleanField(_("reviewed"), default=False)

    class Meta:
        verbose_name = _("rejected claim")
        verbose_name_plural = _("rejected claims")

    def __str__(self) -> str:
        return f"{self.sale_id}/{self.stream_id}"


class WebhookSender(models.Model):
    """A row says whether a worker may send to one webhook URL now."""

    # Only a hash is stored, since the URL may contain a secret.
    url_hash = models.CharField(primary_key=True, max_length=64)
    leased_until = models.DateTimeField(db_default=Now())
    paused_until = models.DateTimeField(db_default=Now())
    gone = models.BooleanField(default=False)  # `gone` is set when the URL answers 410.

    def __str__(self) -> str:
        return self.url_hash


class EventBatch(models.Model):
    """A batch stores events in the form that is cheapest to write. See orders/events/outbox.py."""

    type = models.CharField(max_length=32)
    orders = models.TextField()  # This JSON has the orders' rows as they were at the time.
    more = models.TextField()  # This JSON has what each event's data adds to its order.
    is_for_webhook = models.BooleanField()
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.type} {self.pk}"


# The order's ID is the first `id` in an event's body. An index on this expression covers an event
# whichever code wrote it, while a column would be filled only by code that knows of the column.
EVENT_ORDER = Cast(
    Func(
        F("body"), Value('"id": ?"([0-9]+)"'), function="substring", output_field=models.TextField()
    ),
    models.BigIntegerField(),
)


class Event(models.Model):
    """An event says what happened to one order. It is both a webhook and an item of the feed."""

    class State(models.TextChoices):
        PENDING = "pending", _("Pending")
        DELIVERED = "delivered", _("Delivered")
        UNSENT = "unsent", _("No webhook URL was set")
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
        indexes = [
            models.Index(name="event_due", fields=["state", "due_at"]),
            models.Index(EVENT_ORDER, name="event_by_order"),
        ]

    def __str__(self) -> str:
        return f"{self.type} {self.message_id}"

    @property
    def webhook_id(self) -> str:
        return f"msg_{self.message_id.hex}"
