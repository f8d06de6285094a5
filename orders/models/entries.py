"""A buyer's entry in a raffle or on a waiting list, and a raffle's draw."""

from django.db import models
from django.db.models.expressions import RawSQL
from django.utils.translation import gettext_lazy as _

from inventory.models import MAX_BUYER_LENGTH, MAX_NAME_LENGTH, Sale

# Two states are never stored. They follow from the sale's end, and from the order.
SHOWN_STATE = """CASE
    WHEN orders_entry.state IN ('entered', 'waiting') AND (
        SELECT coalesce(closed_at, ends_at) <= now() FROM inventory_sale
        WHERE id = orders_entry.sale_id) THEN 'lost'
    WHEN orders_entry.state = 'won' AND (
        SELECT status IN ('expired', 'cancelled') FROM orders_order
        WHERE id = orders_entry.order_id) THEN 'lapsed'
    ELSE orders_entry.state END"""


class Entries(models.QuerySet["Entry"]):
    def with_shown_state(self) -> "Entries":
        return self.annotate(shown_state=RawSQL(SHOWN_STATE, [], models.TextField()))


class Entry(models.Model):
    class State(models.TextChoices):
        ENTERED = "entered", _("In the draw")
        WAITING = "waiting", _("Waiting")
        WON = "won", _("Won")
        LAPSED = "lapsed", _("Won, then expired or cancelled")
        LOST = "lost", _("Did not win")
        WITHDRAWN = "withdrawn", _("Withdrawn")

    # Only this random ID is published, so the list of a draw names no buyer.
    public_id = models.UUIDField("ID")
    # An entry is written only under its sale's lock, so PostgreSQL need not check the sale again.
    sale = models.ForeignKey(
        Sale,
        models.PROTECT,
        related_name="entries",
        db_index=False,
        db_constraint=False,
        verbose_name=_("sale"),
    )
    buyer = models.CharField(_("buyer"), max_length=MAX_BUYER_LENGTH, db_collation="C")
    number = models.IntegerField()  # A buyer's entries in a sale count from 1. The last one counts.
    variant = models.IntegerField()  # This is the variant's `number`.
    quantity = models.IntegerField(_("quantity"))  # It wants up to this many.
    reference = models.CharField(_("reference"), max_length=MAX_NAME_LENGTH, blank=True)
    # The buyer's token met this requirement of a presale. No token is at hand when the entry wins.
    requirement = models.TextField(blank=True)
    # Mail about the entry goes to this address, in this language.
    email = models.CharField(max_length=254, blank=True, db_default="")
    language = models.CharField(max_length=15, blank=True, db_default="")
    state = models.CharField(max_length=9, choices=State, db_collation="C")
    # Ranks from a draw end at 0, and those by arrival start at 1. A variant's have no gaps, except
    # in a sale with a waiting room. See seckill/features/raffles/ranks.py.
    rank = models.BigIntegerField(null=True)
    order_id = models.BigIntegerField(_("order"), null=True)
    created_at = models.DateTimeField(_("created at"))

    objects = Entries.as_manager()

    class Meta:
        default_permissions = ("view",)
        permissions = [("withdraw_entry", "Can withdraw entry")]
        verbose_name = _("entry")
        verbose_name_plural = _("entries")
        constraints = [
            models.UniqueConstraint(name="entry_of_buyer", fields=["buyer", "sale", "number"])
        ]
        indexes = [models.Index(name="entry_in_line", fields=["sale", "variant", "state", "rank"])]

    def __str__(self) -> str:
        return str(self.public_id)


class Draw(models.Model):
    """A draw is stored when its list is published. See seckill/features/raffles/draw.py."""

    sale = models.OneToOneField(Sale, models.CASCADE, primary_key=True)
    list_hash = models.CharField(max_length=64)
    published_at = models.DateTimeField()
    # The list's entries have their primary keys from `first_entry` to `last_entry`.
    first_entry = models.BigIntegerField()
    last_entry = models.BigIntegerField()
    skus = models.JSONField()  # These two lists are by variant number.
    counts = models.JSONField()
    beacon_round = models.BigIntegerField(null=True)
    signature = models.TextField(blank=True)
    error = models.CharField(max_length=200, blank=True)  # The beacon's last call ended with this.
    drawn_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.pk)
