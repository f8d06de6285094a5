import uuid

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models


class Product(models.Model):
    """This stands for the shop's own product."""

    name = models.CharField(max_length=100)
    stock = models.PositiveIntegerField()  # The database refuses to lend more than there is.
    goods_id = models.IntegerField(null=True)  # This is its ID in Seckill.


class Loan(models.Model):
    """These units have left the product's stock, so that only Seckill can sell them."""

    key = models.UUIDField(primary_key=True, default=uuid.uuid4)
    product = models.ForeignKey(Product, models.PROTECT)
    units = models.PositiveIntegerField()
    terms = models.JSONField(encoder=DjangoJSONEncoder)
    sale_id = models.IntegerField(null=True, unique=True)
    refusal = models.TextField(blank=True)
    is_due = models.BooleanField(default=False)  # Seckill has units to hand back.
    taken_back = models.PositiveIntegerField(default=0)


class Purchase(models.Model):
    """This stands for the shop's own order. The shop ships those that are `paid`."""

    order_id = models.CharField(primary_key=True, max_length=20)
    loan = models.ForeignKey(Loan, models.PROTECT)
    buyer = models.CharField(max_length=255)  # This is the user's primary key.
    quantity = models.PositiveIntegerField()
    status = models.CharField(max_length=20)


class Cursor(models.Model):
    """The only row has the ID of the last event that the shop has dealt with."""

    after = models.BigIntegerField(default=0)
