"""The mail that is still to be sent. See seckill/features/mail/."""

from django.db import models
from django.db.models.functions import Now

from inventory.models import Sale


class Mail(models.Model):
    """A row names only its entry, which has the address. It is deleted once it has been sent."""

    class Kind(models.IntegerChoices):
        """Mail that is due goes in this order."""

        WIN = 1
        REMINDER = 2
        RESULT = 3

    entry_id = models.BigIntegerField()
    kind = models.SmallIntegerField(choices=Kind)
    due_at = models.DateTimeField(db_default=Now())
    taken_until = models.DateTimeField(null=True)  # A sender is at work on it, or has died.
    refusals = models.IntegerField(db_default=0)
    error = models.CharField(max_length=200, blank=True, db_default="")

    class Meta:
        default_permissions = ()
        indexes = [models.Index(name="mail_in_turn", fields=["kind", "due_at"])]

    def __str__(self) -> str:
        return str(self.pk)


class ResultMailing(models.Model):
    """A raffle's result is still to be queued for its entries with keys in this range."""

    sale = models.OneToOneField(Sale, models.CASCADE, primary_key=True)
    next_entry = models.BigIntegerField()
    last_entry = models.BigIntegerField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.pk)
