"""These models are PostgreSQL's record of goods, sales and stock.

Redis has only a copy, which may be wrong or lost. So the constraints here have the last word:
whatever Redis admits, no sale or variant can count more units sold than it has.
"""

import secrets
import unicodedata
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from django.contrib.postgres.expressions import ArraySubquery
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, URLValidator
from django.db import models
from django.db.models import F, OuterRef, Q
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _

from inventory.common.money import MAX_DECIMALS, AmountField, with_currency
from inventory.slots import SlotsField

MAX_STOCK = 10_000_000
MAX_QUANTITY = 10_000
MAX_BUYER_LENGTH = 255
ERASED = "seckill:erased:"  # An erased buyer's name starts with this, which no token may use.
MAX_DESCRIPTION_LENGTH = 1000
MAX_VARIANTS = 200
MAX_NAME_LENGTH = 255  # This bounds the shop's own names: external IDs, SKUs and references.
_TIME_RANGE = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC))


def _between(low: object, high: object) -> list:
    return [MinValueValidator(low), MaxValueValidator(high)]


def _price(label: Any, **options: Any) -> Any:
    return AmountField(
        label,
        max_digits=10 + MAX_DECIMALS,
        decimal_places=MAX_DECIMALS,
        validators=[MinValueValidator(Decimal(0))],
        **options,
    )


def sku_key(sku: str) -> str:
    """Two SKUs are the same if they differ only in letter case, width or surrounding spaces."""
    return unicodedata.normalize("NFKC", sku).strip().casefold()


def clean_currency(text: str) -> str:
    code = unicodedata.normalize("NFKC", text).strip().upper()
    if not (len(code) == 3 and code.isascii() and code.isalpha()):
        raise ValidationError(_("Use a three-letter currency code, such as CNY or USD."))
    return code


def new_seed() -> str:
    return secrets.token_hex(32)


class Goods(models.Model):
    id = models.AutoField(primary_key=True)
    name = models.CharField(_("name"), max_length=200)
    description = models.TextField(_("description"), max_length=MAX_DESCRIPTION_LENGTH, blank=True)
    picture_url = models.CharField(
        _("picture URL"),
        max_length=500,
        blank=True,
        validators=[URLValidator(schemes=["http", "https"])],
    )

    class Meta:
        verbose_name = _("goods")
        verbose_name_plural = _("goods")

    def __str__(self) -> str:
        return self.name


class Campaign(models.Model):
    """A campaign is a group of sales, in all of which together a buyer has one limit."""

    id = models.AutoField(primary_key=True)
    name = models.CharField(_("name"), max_length=200)
    per_buyer_limit = models.IntegerField(
        _("limit per buyer"),
        null=True,
        blank=True,
        validators=_between(1, MAX_QUANTITY),
        help_text=_("Units in all of its sales together. Empty means no limit."),
    )

    class Meta:
        verbose_name = _("campaign")
        verbose_name_plural = _("campaigns")

    def __str__(self) -> str:
        return self.name

    @property
    def chain(self) -> int:
        return -self.pk


class Picture(models.Model):
    """An uploaded picture, as it is served. Goods refer to it only by an address."""

    digest = models.CharField(primary_key=True, max_length=32)
    content = models.BinaryField()
    urls = ArrayField(models.TextField(), default=list)  # Seckill has given out these for it.
    unused_since = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.digest


class EntryRule(models.TextChoices):
    OPEN = "open", _("Open to all")
    TICKET = "ticket", _("Hidden purchase URL")
    CAPTCHA = "captcha", _("Captcha")
    QUEUE = "queue", _("Waiting room")
    RAFFLE = "raffle", _("Raffle")


class DrawState(models.TextChoices):
    OPEN = "open", _("Taking entries")
    CLOSED = "closed", _("Being drawn")
    AWAITING_BEACON = "awaiting_beacon", _("Waiting for the beacon")
    DRAWN = "drawn", _("Drawn")


class LatePayment(models.TextChoices):
    REFUND = "refund", _("Refund it")
    ACCEPT = "accept", _("Accept it, if a unit is free")


# The shop has yet to hear that such a sale is settled, or units have moved since it did.
UNSETTLED = Q(finished_at__isnull=False, settled_at_movement__lt=F("ledger_head"))


class Sales(models.QuerySet["Sale"]):
    def published(self) -> "Sales":
        return self.filter(draft=False)

    def live(self) -> "Sales":
        """Select the published sales that have not finished, which must all be in Redis."""
        return self.published().filter(finished_at=None)

    def real(self) -> "Sales":
        return self.filter(is_rehearsal=False)

    def for_display(self) -> "Sales":
        return self.real().select_related("goods").prefetch_related("variants")

    def with_free_by_variant(self) -> "Sales":
        """Read the variants' free units in the same statement as the sale's own counters."""
        variants = Variant.objects.filter(sale=OuterRef("pk")).order_by("number")
        free = ArraySubquery(variants.values(free=F("stock") - F("sold") - F("kept")))
        return self.annotate(free_by_variant=free)


class Sale(models.Model):
    """A sale's `stock` and `sold` are its variants' sums, and its `price` is their lowest."""

    id = models.AutoField(primary_key=True)
    external_id = models.CharField(
        _("external ID"),
        max_length=MAX_NAME_LENGTH,
        blank=True,
        default="",
        help_text=_("The shop's own name for this sale."),
    )
    draft = models.BooleanField(
        _("draft"), default=False, help_text=_("Buyers cannot see a draft.")
    )
    goods = models.ForeignKey(Goods, models.PROTECT, related_name="sales", verbose_name=_("goods"))
    campaign = models.ForeignKey(
        Campaign,
        models.PROTECT,
        related_name="sales",
        null=True,
        blank=True,
        verbose_name=_("campaign"),
        help_text=_("Only a draft can join or leave one."),
    )
    title = models.CharField(
        _("title"), max_length=200, blank=True, help_text=_("Shown instead of the goods' name.")
    )
    price = _price(_("price"))
    list_price = _price(_("list price"), null=True, blank=True)
    currency = models.CharField(_("currency"), max_length=3)
    stock = models.IntegerField(_("stock"), validators=_between(0, MAX_STOCK))
    starts_at = models.DateTimeField(_("starts at"), validators=_between(*_TIME_RANGE))
    ends_at = models.DateTimeField(_("ends at"), validators=_between(*_TIME_RANGE))
    slots = SlotsField(_("slots"), default=list, blank=True)  # Any slots set the two times above.
    per_buyer_limit = models.IntegerField(
        _("limit per buyer"), default=1, validators=_between(1, MAX_QUANTITY)
    )
    max_holds_per_buyer = models.IntegerField(
        _("orders per buyer"),
        null=True,
        blank=True,
        validators=_between(1, MAX_QUANTITY),
        help_text=_("Cancelled and expired orders count too. Empty means no bound."),
    )
    required_claim = models.JSONField(_("required claim"), null=True, blank=True)
    payment_window_seconds = models.IntegerField(
        _("seconds to pay"), default=900, validators=_between(1, 30 * 86400)
    )
    late_payment = models.CharField(
        _("late payment"),
        max_length=8,
        choices=LatePayment,
        default=LatePayment.REFUND,
    )
    entry = models.CharField(
        _("entry rule"), max_length=8, choices=EntryRule, default=EntryRule.OPEN
    )
    admit_per_second = models.IntegerField(
        _("buyers admitted per second"),
        default=100,
        validators=_between(1, 100_000),
        help_text=_("For the waiting room only."),
    )
    draw_at = models.DateTimeField(
        _("draw at"), null=True, blank=True, validators=_between(*_TIME_RANGE)
    )
    waiting_list = models.BooleanField(
        _("waiting list"),
        default=False,
        help_text=_("Buyers may wait for what is sold out. A raffle always has one."),
    )
    offer_window_seconds = models.IntegerField(
        _("seconds to pay for a win"),
        default=3600,
        validators=_between(1, 30 * 86400),
        help_text=_("For an order that comes from a raffle or a waiting list."),
    )
    needs_address = models.BooleanField(
        _("needs an address"),
        default=False,
        help_text=_("A winner gives a delivery address before paying."),
    )

    # The fields below are written only under the row lock. `sold` counts the units that orders
    # hold, and `refunded` those of them whose order was refunded. `settled` counts order rows,
    # `revived` counts revivals, and `mended` the units of drift that were corrected, in either
    # direction.
    sold = models.IntegerField(_("sold"), default=0, editable=False)
    paid = models.IntegerField(default=0, editable=False)
    refunded = models.IntegerField(default=0, editable=False)
    returned = models.BigIntegerField(default=0, editable=False)
    settled = models.BigIntegerField(default=0, editable=False)
    revived = models.IntegerField(default=0, editable=False)
    ledger_head = models.BigIntegerField(default=0, editable=False)
    mended = models.BigIntegerField(default=0, editable=False)
    rebuilds = models.IntegerField(default=0, editable=False)
    revision = models.IntegerField(default=1, editable=False)
    seed = models.CharField(max_length=64, default=new_seed, editable=False)
    paused = models.BooleanField(default=False, editable=False)
    draw_state = models.CharField(max_length=15, choices=DrawState, default="open", editable=False)
    # A raffle that has promised a beacon keeps that promise, whatever becomes of the setting.
    has_beacon = models.BooleanField(default=False, editable=False)
    # A rehearsal is in no list and no report, and is soon removed.
    is_rehearsal = models.BooleanField(default=False, editable=False)
    # `announced` is the last of "started" and "ended" that orders/outbox.py has seen.
    announced = models.CharField(max_length=7, default="", editable=False)
    # `settled_at_movement` is the `ledger_head` at the last `sale.settled`, or 0 if one is yet due.
    settled_at_movement = models.BigIntegerField(default=0, editable=False)
    # `awaits_load` is set from the sale's publication until its first load into Redis.
    awaits_load = models.BooleanField(default=False, editable=False)
    # `opened_at` keeps the first opening when a sale is rescheduled, and `sold_out_at` the first
    # sell-out. `closed_at` is set when an operator ends the sale, and `finished_at` once the sale
    # is over and the journal has nothing more for it.
    opened_at = models.DateTimeField(null=True, editable=False)
    sold_out_at = models.DateTimeField(null=True, editable=False)
    closed_at = models.DateTimeField(null=True, editable=False)
    finished_at = models.DateTimeField(null=True, editable=False)
    archived_at = models.DateTimeField(null=True, editable=False)
    # The next four are retention's. See seckill/features/privacy/. `forgotten_entries` counts the
    # entries that it has deleted, as rows of a variant's number, a state, entries and units.
    is_anonymous = models.BooleanField(default=False, editable=False)
    names_checked_at = models.DateTimeField(null=True, editable=False)
    has_only_winners = models.BooleanField(default=False, editable=False)
    forgotten_entries = models.JSONField(default=list, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = Sales.as_manager()

    class Meta:
        verbose_name = _("sale")
        verbose_name_plural = _("sales")
        constraints = [
            models.CheckConstraint(
                name="sale_never_oversold", condition=Q(sold__gte=0, sold__lte=F("stock"))
            ),
            models.UniqueConstraint(
                name="sale_external_id",
                fields=["external_id"],
                condition=~Q(external_id=""),
                violation_error_message=_("Another sale has this external ID."),
            ),
        ]
        indexes = [
            models.Index(name="sale_live", fields=["id"], condition=Q(finished_at=None)),
            models.Index(name="sale_kept", fields=["finished_at"], condition=Q(archived_at=None)),
            models.Index(name="sale_unannounced", fields=["id"], condition=~Q(announced="ended")),
            models.Index(name="sale_unsettled", fields=["id"], condition=UNSETTLED),
            models.Index(name="sale_rehearsal", fields=["id"], condition=Q(is_rehearsal=True)),
        ]

    def __str__(self) -> str:
        return f"#{self.pk} {self.name}"

    @property
    def name(self) -> str:
        return self.title or self.goods.name

    @property
    def unsold(self) -> int:
        return self.stock - self.sold

    @property
    def chain(self) -> int:
        """See inventory/journal/chains.py."""
        return -self.campaign_id if self.campaign_id else self.pk

    @property
    def campaign_limit(self) -> int | None:
        return self.campaign.per_buyer_limit if self.campaign else None

    @property
    def unpaid(self) -> int:
        return self.sold - self.paid - self.refunded

    @property
    def shown_price(self) -> str:
        return with_currency(self.price, self.currency)

    @cached_property
    def free_by_variant(self) -> list[int]:
        """List free units by variant number. Lock the sale, or use `with_free_by_variant`."""
        return [variant.free for variant in self.variants.order_by("number")]

    @property
    def first_opens_at(self) -> datetime:
        return self.opened_at or self.starts_at

    @property
    def closes_at(self) -> datetime:
        return self.closed_at or self.ends_at

    @property
    def is_in_redis(self) -> bool:
        """Say whether Redis ought to have this sale, without asking Redis."""
        return not (self.draft or self.awaits_load or self.archived_at)

    def has_opened(self, now: datetime) -> bool:
        return not self.draft and now >= self.first_opens_at


OF_A_REHEARSAL = Q(sale__in=Sale.objects.filter(is_rehearsal=True).values("pk"))


class Variant(models.Model):
    """A variant is one size or colour of a sale. It is written only under the sale's row lock.

    A trigger refuses any commit after which a sale is not the sum of its variants.
    """

    FIELDS = ("sku", "name", "price", "stock")  # An operator sets these.

    # A migration adds the foreign key's constraint, so that PostgreSQL itself cascades deletes.
    sale = models.ForeignKey(
        Sale, models.DO_NOTHING, related_name="variants", db_index=False, db_constraint=False
    )
    # Redis, orders and the ledger name a variant by `number`, which runs from 0 without gaps.
    number = models.IntegerField()
    position = models.IntegerField()  # Buyers see the variants in this order.
    sku = models.CharField(_("SKU"), max_length=MAX_NAME_LENGTH, blank=True)
    name = models.CharField(_("name"), max_length=200, blank=True)
    price = _price(_("price"))
    stock = models.IntegerField(_("stock"), validators=_between(0, MAX_STOCK))
    sold = models.IntegerField(_("sold"), default=0, editable=False)
    # While a variant `has_waiters`, the units that come back are `kept` for its entries. They are
    # unsold, but Redis does not hear of them. See seckill/features/raffles/offers.py.
    has_waiters = models.BooleanField(default=False, editable=False)
    kept = models.IntegerField(default=0, editable=False)

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(name="variant_wanted", fields=["id"], condition=Q(has_waiters=True))
        ]
        ordering = ["position"]
        constraints = [
            models.CheckConstraint(
                name="variant_never_oversold", condition=Q(sold__gte=0, sold__lte=F("stock"))
            ),
            models.UniqueConstraint(name="variant_number", fields=["sale", "number"]),
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.sku})" if self.name and self.sku else self.name or self.sku

    @property
    def unsold(self) -> int:
        return self.stock - self.sold

    @property
    def free(self) -> int:
        """Count the units that a purchase may take."""
        return self.unsold - self.kept

    def describe(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.FIELDS}


class StockMovement(models.Model):
    """A movement is one entry in a sale's ledger. Redis applies the entries in order, each once."""

    class Kind(models.TextChoices):
        OPENING = "opening", _("Opening stock")
        ADJUSTED = "adjusted", _("Adjusted")
        CANCELLED = "cancelled", _("Order cancelled")
        EXPIRED = "expired", _("Order expired")
        FAILED = "failed", _("Order failed")
        REFUNDED = "refunded", _("Order refunded")
        REVIVED = "revived", _("Order revived")
        HANDED_BACK = "handed_back", _("Handed back to the shop")
        PASSED_ON = "passed_on", _("Wanted by no entry")

    sale = models.ForeignKey(
        Sale, models.CASCADE, related_name="movements", db_index=False, verbose_name=_("sale")
    )
    number = models.BigIntegerField(_("number"))
    variant = models.IntegerField(default=0)  # This is the variant's `number`.
    kind = models.CharField(_("kind"), max_length=11, choices=Kind)
    stock_delta = models.IntegerField(_("change of stock"), default=0)
    # Redis applies only positive units. Negative ones were taken from it before they were recorded.
    units = models.IntegerField(_("units put on sale"), default=0)
    is_kept = models.BooleanField(default=False)  # Its units wait for entries.
    buyer = models.CharField(_("buyer"), max_length=MAX_BUYER_LENGTH, blank=True)
    allowance = models.IntegerField(default=0)
    order_id = models.BigIntegerField(_("order"), null=True)
    reason = models.CharField(_("reason"), max_length=200, blank=True)
    idempotency_key = models.CharField(max_length=64, blank=True)
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("stock movement")
        verbose_name_plural = _("stock movements")
        constraints = [
            models.UniqueConstraint(name="movement_number", fields=["sale", "number"]),
            models.UniqueConstraint(
                name="movement_key", fields=["idempotency_key"], condition=~Q(idempotency_key="")
            ),
        ]

    def __str__(self) -> str:
        return f"{self.sale_id}/{self.number}"


class UsedKey(models.Model):
    """This idempotency key has moved money or stock. See seckill/operating/used_keys.py."""

    key = models.CharField(max_length=64, primary_key=True)
    # `request` fingerprints the key's request. It is empty where an earlier release kept none.
    request = models.CharField(max_length=64, blank=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key


class Head(models.Model):
    """The last link of a chain that PostgreSQL has committed. See inventory/journal/.

    It has a table of its own, so that a locked sale does not stop a push.
    """

    chain = models.IntegerField(primary_key=True)
    number = models.BigIntegerField(default=0)
    # These are the IDs of the head and of some links before it, newest first.
    links = ArrayField(models.BigIntegerField())

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.chain}/{self.number}"


class Link(models.Model):
    """A row of the journal. A worker deletes it in the transaction that stores its content."""

    class Kind(models.TextChoices):
        PURCHASES = "purchases"
        PLACES = "places"

    id = models.BigIntegerField(primary_key=True)
    sale = models.ForeignKey(
        Sale,
        models.CASCADE,
        related_name="links",
        db_index=False,
        db_constraint=False,
        verbose_name=_("sale"),
    )
    number = models.BigIntegerField()
    kind = models.CharField(max_length=9, choices=Kind)
    created_at = models.DateTimeField(_("created at"))  # This is by Redis's clock.
    # `content` is a JSON list of `size` rows. `units` has what they took of each variant.
    content = models.TextField(_("content"))
    size = models.IntegerField()
    units = models.JSONField()
    # A link that cannot be stored is marked with the `reason`, and keeps its units. It is tried
    # again from time to time, until an operator has `reviewed` it and given it up.
    reason = models.TextField(_("reason"), db_default="")
    tried_at = models.DateTimeField(null=True)
    reviewed = models.BooleanField(_("reviewed"), db_default=False)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(name="link_in_order", fields=["sale", "reviewed", "number"])]

    def __str__(self) -> str:
        return f"{self.sale_id}/{self.number}"


class Place(models.Model):
    """A place in a waiting room. The line is in the order of `score`, and then of `buyer`."""

    class State(models.TextChoices):
        HELD = "held"
        GIVEN_UP = "given_up"  # These two leave a gap, so that the positions behind them stay.
        ERASED = "erased"

    pk = models.CompositePrimaryKey("sale", "score", "buyer")
    sale = models.ForeignKey(
        Sale, models.CASCADE, related_name="places", db_index=False, db_constraint=False
    )
    score = models.BigIntegerField()
    buyer = models.CharField(max_length=MAX_BUYER_LENGTH, db_collation="C")
    variant = models.IntegerField(null=True)  # The buyer has named this variant.
    state = models.CharField(max_length=8, choices=State)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(name="place_by_buyer", fields=["buyer"])]

    def __str__(self) -> str:
        return f"{self.sale_id}/{self.buyer}"


class AnswerCount(models.Model):
    """A row counts a sale's purchase requests that had one outcome. Writing it locks no sale."""

    pk = models.CompositePrimaryKey("sale", "outcome")
    sale = models.ForeignKey(
        Sale, models.CASCADE, related_name="answers", db_index=False, db_constraint=False
    )
    outcome = models.CharField(max_length=32)
    count = models.BigIntegerField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.sale_id}/{self.outcome}"


class Block(models.Model):
    """A block bars one buyer from every sale. Rows are added and deleted, never changed."""

    buyer = models.CharField(_("buyer"), max_length=MAX_BUYER_LENGTH, unique=True, db_collation="C")
    reason = models.CharField(_("reason"), max_length=200, blank=True)
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        default_permissions = ("add", "delete", "view")
        verbose_name = _("blocked buyer")
        verbose_name_plural = _("blocked buyers")

    def __str__(self) -> str:
        return self.buyer


class BuyerClaim(models.Model):
    """A running sale counts its limits by this field of a token. See auth/buyer_claims.py."""

    # It has a table of its own, without a constraint, so that writing it takes no sale's lock.
    sale = models.OneToOneField(Sale, models.CASCADE, primary_key=True, db_constraint=False)
    name = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
