"""The checkouts of an order, and the lease by which one beat at a time calls a provider."""

from datetime import timedelta
from typing import Any

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from orders.models.orders import Order

CLOCK_MARGIN = timedelta(seconds=3)  # A provider's clock may be this far behind.


class Checkouts(models.QuerySet["Checkout"]):
    def unended(self) -> "Checkouts":
        return self.filter(state__in=Checkout.UNENDED)

    def end(self, state: str, **more: Any) -> None:
        """End those that have not ended, and forget what was kept only to call their provider.

        Money overrules an earlier "closed", so that the audit sees a provider that was wrong.
        """
        forgotten = {"ask_at": None, "address": "", "return_url": "", "url": ""}
        rows = self.exclude(state=state) if state == Checkout.State.PAID else self.unended()
        rows.update(state=state, asked_at=Now(), **forgotten, **more)


class Checkout(models.Model):
    """A buyer can pay for an order here, until it is closed. See seckill/features/checkouts/."""

    class State(models.TextChoices):
        OPEN = "open", _("Open")
        CLOSING = "closing", _("Being closed")
        LAPSING = "lapsing", _("Cannot be closed, and will lapse")
        PROCESSING = "processing", _("Its payment is being processed")
        CLOSED = "closed", _("Closed")
        PAID = "paid", _("Paid")
        UNANSWERED = "unanswered", _("Not answered")

    class Device(models.TextChoices):
        DESKTOP = "desktop"
        MOBILE = "mobile"

    UNENDED = (State.OPEN, State.CLOSING, State.LAPSING, State.PROCESSING)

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
    linked_at = models.DateTimeField(null=True)  # Until this is set, no buyer has its link.
    ask_at = models.DateTimeField(null=True)  # Beat next calls the provider at this time.
    asked_at = models.DateTimeField(null=True)
    tries = models.IntegerField(default=0)
    error = models.CharField(max_length=200, blank=True)  # The last call ended with this.
    released_at = models.DateTimeField(null=True)  # An operator stopped its order from waiting.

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
