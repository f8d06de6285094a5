"""An order, what its buyer holds, and the purchases that have no order to show for them."""

from typing import Any, ClassVar

from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from inventory.common.money import MAX_DECIMALS, AmountField
from inventory.idempotency import MAX_KEY_LENGTH
from inventory.models import MAX_BUYER_LENGTH, MAX_NAME_LENGTH, Campaign, Link, Sale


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
OVERDUE = Q(status=Status.PENDING, pay_by__lte=Now())  # Its checkout may be holding it back.


class Failure(models.TextChoices):
    SOLD_OUT = "sold_out", _("Sold out")
    LIMIT_REACHED = "limit_reached", _("Limit reached")
    DUPLICATE = "duplicate", _("Duplicate")


class Source(models.TextChoices):
    PURCHASE = "purchase", _("Purchase")
    RAFFLE = "raffle", _("Raffle")
    WAITING_LIST = "waiting_list", _("Waiting list")


class Dispute(models.TextChoices):
    """An order or a payment with several disputes shows the one that comes first here."""

    LOST = "lost", _("Dispute lost")
    OPEN = "open", _("Disputed")
    WON = "won", _("Dispute won")


def dispute_field() -> Any:
    return models.CharField(_("dispute"), max_length=4, choices=Dispute, blank=True, db_default="")


# An order's `address` has a text for each of these.
ADDRESS_PARTS = {
    "name": _("Recipient"),
    "phone": _("Phone"),
    "country": _("Country or region"),
    "region": _("State or province"),
    "city": _("City"),
    "postal_code": _("Postal code"),
    "line1": _("Street address"),
    "line2": _("Apartment, floor or company"),
}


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
    # These two are as the buyer saw them, whatever becomes of the sale and its goods.
    name = models.CharField(_("name"), max_length=200, blank=True, db_default="")
    variant_name = models.CharField(_("variant"), max_length=200, blank=True, db_default="")
    address = models.JSONField(_("address"), null=True, blank=True)
    reference = models.CharField(
        _("reference"), max_length=MAX_NAME_LENGTH, blank=True, db_default="", db_collation="C"
    )
    quantity = models.IntegerField(_("quantity"))
    amount = AmountField(_("amount"), max_digits=14 + MAX_DECIMALS, decimal_places=MAX_DECIMALS)
    currency = models.CharField(_("currency"), max_length=3)
    status = models.CharField(_("status"), max_length=16, choices=Status)
    failure = models.CharField(_("failure"), max_length=16, choices=Failure, blank=True)
    source = models.CharField(_("source"), max_length=12, choices=Source, db_default="purchase")
    refund_due = models.BooleanField(_("refund due"), db_default=False)
    created_at = models.DateTimeField(_("created at"))
    pay_by = models.DateTimeField(_("pay by"))
    paid_at = models.DateTimeField(_("paid at"), null=True)
    # A trigger in PostgreSQL sets `updated_at` at each change.
    updated_at = models.DateTimeField(_("updated at"), db_default=Now())
    # `was_processing` is set once a payment in progress has extended the deadline.
    was_processing = models.BooleanField(db_default=False, editable=False)
    # `payment_processing` is set while money is on its way, as with a bank debit. It means nothing
    # once the order no longer awaits payment.
    payment_processing = models.BooleanField(db_default=False, editable=False)
    # `refunded_quantity` counts the units that were refunded while the rest stayed paid.
    refunded_quantity = models.IntegerField(db_default=0, editable=False)
    # `returned_quantity` counts the refunded units that are back on sale. Once all of the order's
    # units are, it is `restocked`.
    returned_quantity = models.IntegerField(db_default=0, editable=False)
    restocked = models.BooleanField(_("units returned after a refund"), db_default=False)
    dispute = dispute_field()
    checkouts = models.IntegerField(db_default=0, editable=False)  # It has had this many.

    class Meta:
        verbose_name = _("order")
        verbose_name_plural = _("orders")
        permissions = [
            ("cancel_order", "Can cancel order"),
            ("extend_order", "Can extend order"),
            ("pay_order", "Can record the payment of an order"),
            ("refund_order", "Can record the refund of an order"),
            ("release_order", "Can release an order that may still be paid"),
            ("readdress_order", "Can change the address of an order"),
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

    @property
    def sale_external_id(self) -> str:
        return self.sale.external_id

    @property
    def needs_address(self) -> bool:
        return self.sale.needs_address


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


class CampaignHolding(models.Model):
    """This is the sum of one buyer's holdings in a campaign's sales, and enforces its limit."""

    pk = models.CompositePrimaryKey("campaign", "buyer")
    # The orders' own constraints keep the campaign from being deleted, at no further cost.
    campaign = models.ForeignKey(
        Campaign, models.CASCADE, related_name="holdings", db_index=False, db_constraint=False
    )
    buyer = models.CharField(max_length=MAX_BUYER_LENGTH, db_collation="C")
    units = models.IntegerField()
    max_units = models.IntegerField(null=True)

    class Meta:
        default_permissions = ()
        constraints = [
            models.CheckConstraint(
                name="campaign_holding_within_limit",
                condition=Q(units__gte=0, units__lte=F("max_units")),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.campaign_id}/{self.buyer}"


class Marked(models.Manager["RejectedClaim"]):
    def get_queryset(self) -> models.QuerySet["RejectedClaim"]:
        return super().get_queryset().exclude(reason="")


class RejectedClaim(Link):
    """This is a row of the journal that could not be stored, as the admin shows it."""

    objects: ClassVar[Marked] = Marked()

    class Meta:
        proxy = True
        verbose_name = _("rejected claim")
        verbose_name_plural = _("rejected claims")


class Loss(models.Model):
    """PostgreSQL has lost commits of this sale. No order of it expires until that is reviewed."""

    sale_id = models.IntegerField(_("sale"))  # The sale itself may be among what was lost.
    # Each of the purchases that only Redis still knew has its order_id, buyer and quantity.
    orders = models.JSONField(_("lost orders"), default=list)
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)
    reviewed = models.BooleanField(_("reviewed"), default=False)

    class Meta:
        default_permissions = ("change", "view")
        verbose_name = _("loss of commits")
        verbose_name_plural = _("losses of commits")

    def __str__(self) -> str:
        return f"{self.sale_id}/{self.pk}"
