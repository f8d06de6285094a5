from decimal import Decimal
from typing import Any

from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from inventory import goods, validation
from inventory.live.public_sale import STATES, PublicSale
from inventory.models import MAX_STOCK, Entry, Goods, Sale
from seckill.api.fields import CurrencyField, EntryField, InstantField, MoneyField


class GoodsSerializer(serializers.ModelSerializer):
    class Meta:
        model = Goods
        fields = ("id", *goods.FIELDS)


class SaleSerializer(serializers.ModelSerializer):
    goods: Any = serializers.PrimaryKeyRelatedField(
        queryset=Goods.objects.all(), pk_field=serializers.IntegerField()
    )
    price = MoneyField(12, 2, min_value=Decimal(0))
    currency = CurrencyField()
    starts_at = InstantField()
    ends_at = InstantField()
    entry = EntryField(Entry.values, required=False)
    state = serializers.SerializerMethodField()

    class Meta:
        model = Sale
        fields = ("id", *validation.SETTINGS, "state", "sold", "paid", "returned")

    @extend_schema_field(serializers.ChoiceField(STATES))
    def get_state(self, sale: Sale) -> str:
        return PublicSale.of(sale).state(sale.unsold, timezone.now())


class StockChangeSerializer(serializers.Serializer):
    delta = serializers.IntegerField(min_value=-MAX_STOCK, max_value=MAX_STOCK)
    reason = serializers.CharField(max_length=200)
