import secrets
import unicodedata
from datetime import UTC, datetime
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, URLValidator
from django.db import models
from django.db.models import F, Q
from django.utils.translation import gettext_lazy as _

MAX_STOCK = 10_000_000
MAX_QUANTITY = 10_000
MAX_BUYER_LENGTH = 255
_TIME_RANGE = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC))


def _between(low: object, high: object) -> list:
    return [MinValueValidator(low), MaxValueValidator(high)]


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
    description = models.TextField(_("description"), max_length=1000, blank=True)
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


class Entry(models.TextChoices):
    OPEN = "open", _("Open to all")
    TICKET = "ticket", _("Hidden purchase URL")
    CAPTCHA = "captcha", _("Captcha")
    QUEUE = "queue", _("Waiting room")


class Sale(models.Model):
    id = models.AutoField(primary_key=True)
    goods = models.ForeignKey(Goods, models.PROTECT, related_name="sales", verbose_name=_("goods"))
    title = models.CharField(
        _("title"), max_length=200, blank=True, help_text=_("Shown instead of the goods' name.")
    )
    price = models.DecimalField(
        _("price"), max_digits=12, decimal_places=2, validators=[MinValueValidator(Decimal(0))]
    )
    currency = models.CharField(_("currency"), max_length=3)
    stock = models.IntegerField(_("stock"), validators=_between(0, MAX_STOCK))
    starts_at = models.DateTimeField(_("starts at"), validators=_between(*_TIME_RANGE))
    ends_at = models.DateTimeField(_("ends at"), validators=_between(*_TIME_RANGE))
    per_buyer_limit = models.IntegerField(
        _("limit per buyer"), default=1, validators=_between(1, MAX_QUANTITY)
    )
    payment_window_seconds = models.IntegerField(
        _("seconds to pay"), default=900, validators=_between(1, 30 * 86400)
    )
    entry = models.CharField(_("entry rule"), max_length=8, choices=Entry, default=Entry.OPEN)
    admit_per_second = models.IntegerField(
        _("buyers admitted per second"),
        default=100,
        validators=_between(1, 100_000),
        help_text=_("For the waiting room only."),
    )

    # Only code that holds the row lock writes the fields below.
    sold = models.IntegerField(_("sold"), default=0, editable=False)  # Units paid or to be paid.
    paid = models.IntegerField(default=0, editable=False)
    returned = models.BigIntegerField(default=0, editable=False)
    settled = models.BigIntegerField(default=0, editable=False)  # Order rows. Redis counts too.
    ledger_head = models.BigIntegerField(default=0, editable=False)
    mended = models.BigIntegerField(default=0, editable=False)  # Units of drift, either way.
    rebuilds = models.IntegerField(default=0, editable=False)
    revision = models.IntegerField(default=1, editable=False)
    seed = models.CharField(max_length=64, default=new_seed, editable=False)
    paused = models.BooleanField(default=False, editable=False)
    opened_at = models.DateTimeField(null=True, editable=False)  # Kept when rescheduled.
    closed_at = models.DateTimeField(null=True, editable=False)  # Ended by an operator.
    finished_at = models.DateTimeField(null=True, editable=False)  # Over, with no claim queued.
    archived_at = models.DateTimeField(null=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name = _("sale")
        verbose_name_plural = _("sales")
        constraints = [
            models.CheckConstraint(
                name="sale_never_oversold", condition=Q(sold__gte=0, sold__lte=F("stock"))
            ),
        ]
        indexes = [
            models.Index(name="sale_live", fields=["id"], condition=Q(finished_at=None)),
            models.Index(name="sale_kept", fields=["finished_at"], condition=Q(archived_at=None)),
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
    def first_opens_at(self) -> datetime:
        return self.opened_at or self.starts_at

    @property
    def closes_at(self) -> datetime:
        return self.closed_at or self.ends_at


class StockMovement(models.Model):
    """One movement in a sale's ledger. Redis applies them in order, each once."""

    class Kind(models.TextChoices):
        OPENING = "opening", _("Opening stock")
        ADJUSTED = "adjusted", _("Adjusted")
        CANCELLED = "cancelled", _("Order cancelled")
        EXPIRED = "expired", _("Order expired")
        FAILED = "failed", _("Order failed")

    sale = models.ForeignKey(
        Sale, models.CASCADE, related_name="movements", db_index=False, verbose_name=_("sale")
    )
    number = models.BigIntegerField(_("number"))
    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    stock_delta = models.IntegerField(_("change of stock"), default=0)
    units = models.IntegerField(_("units put on sale"), default=0)
    buyer = models.CharField(_("buyer"), max_length=MAX_BUYER_LENGTH, blank=True)
    allowance = models.IntegerField(default=0)
    order_id = models.BigIntegerField(_("order"), null=True)
    reason = models.CharField(_("reason"), max_length=200, blank=True)
    idempotency_key = models.CharField(max_length=64, blank=True)
    request = models.CharField(max_length=64, blank=True)  # What the key was used for.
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
