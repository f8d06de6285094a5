"""Reads and writes the operator API's goods, sales and reports.

A serializer checks only the form of each value. The rules of a sale are in `operating.validation`,
which the admin and the import share.
"""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from inventory.models import (
    MAX_NAME_LENGTH,
    MAX_STOCK,
    MAX_VARIANTS,
    Campaign,
    EntryRule,
    Goods,
    LatePayment,
    Sale,
    Variant,
)
from inventory.slots import MAX_SLOTS, Slot
from inventory.states import STATES, state_of
from seckill.api.fields import CurrencyField, InstantField, PriceField, StrictSerializer, WordField
from seckill.operating import sales, validation


class _Name(serializers.CharField):
    """Reads one of the shop's own names, and takes null as a blank name."""

    def __init__(self, max_length: int = MAX_NAME_LENGTH) -> None:
        super().__init__(max_length=max_length, required=False, allow_blank=True)

    def run_validation(self, data: Any = serializers.empty) -> Any:
        return super().run_validation("" if data is None else data)


class GoodsSerializer(StrictSerializer, serializers.ModelSerializer):
    class Meta:
        model = Goods
        fields = ("id", *sales.GOODS_FIELDS)


class VariantSerializer(StrictSerializer, serializers.ModelSerializer):
    sku = _Name()
    name = _Name(200)
    price = PriceField(help_text="A new variant's default is the `price` beside the list.")

    class Meta:
        model = Variant
        fields = (*Variant.FIELDS, "sold")
        extra_kwargs = {"stock": {"required": False}}


@extend_schema_field({"oneOf": [{"type": kind} for kind in ("string", "number", "boolean")]})
class _Scalar(serializers.JSONField):
    pass


class RequiredClaimSerializer(StrictSerializer):
    name = serializers.CharField()
    value = _Scalar()


class SlotSerializer(StrictSerializer):
    starts_at = InstantField()
    ends_at = InstantField()
    units = serializers.IntegerField(
        default=None,
        allow_null=True,
        help_text="Null releases all that later slots do not ask for.",
    )

    def to_internal_value(self, data: Any) -> Slot:
        slot = super().to_internal_value(data)
        if missing := {"starts_at", "ends_at"} - slot.keys():  # A PATCH sends whole slots too.
            raise serializers.ValidationError({name: ["Each slot needs it."] for name in missing})
        return Slot(**slot)


class SaleSerializer(StrictSerializer, serializers.ModelSerializer):
    """Send `variants`, or `price` and `stock` for a sale of one variant."""

    goods: Any = serializers.PrimaryKeyRelatedField(
        queryset=Goods.objects.all(), pk_field=serializers.IntegerField()
    )
    external_id = _Name()
    price = PriceField()
    list_price = PriceField(allow_null=True)
    currency = CurrencyField()
    variants: Any = serializers.ListSerializer(
        child=VariantSerializer(), required=False, max_length=MAX_VARIANTS
    )
    campaign: Any = serializers.PrimaryKeyRelatedField(
        queryset=Campaign.objects.all(),
        pk_field=serializers.IntegerField(),
        required=False,
        allow_null=True,
    )
    starts_at = InstantField(required=False, help_text="Needed unless there are `slots`.")
    ends_at = InstantField(required=False, help_text="Needed unless there are `slots`.")
    slots: Any = serializers.ListSerializer(
        child=SlotSerializer(), required=False, max_length=MAX_SLOTS
    )
    draw_at = InstantField(required=False, allow_null=True)
    required_claim = RequiredClaimSerializer(required=False, allow_null=True)
    entry = WordField(EntryRule.values, required=False)
    late_payment = WordField(LatePayment.values, required=False)
    state = serializers.SerializerMethodField()

    class Meta:
        model = Sale
        fields = ("id", *validation.SETTINGS, "state", "sold", "paid", "refunded", "returned")
        extra_kwargs = {"stock": {"required": False}}
        validators: list = []

    @extend_schema_field(serializers.ChoiceField(STATES))
    def get_state(self, sale: Sale) -> str:
        return state_of(sale, sale.unsold)


class StockChangeSerializer(StrictSerializer):
    delta = serializers.IntegerField(min_value=-MAX_STOCK, max_value=MAX_STOCK)
    reason = serializers.CharField(max_length=200)
    sku = _Name()


def _counts(text: str) -> serializers.DictField:
    return serializers.DictField(child=serializers.IntegerField(), help_text=text)


class VariantReportSerializer(serializers.Serializer):
    sku = serializers.CharField()
    name = serializers.CharField()
    stock = serializers.IntegerField()
    sold = serializers.IntegerField()
    orders = _counts("By status.")
    entries = _counts("By state.")
    units_wanted = serializers.IntegerField(help_text="By the entries that were not withdrawn.")
    revenue = serializers.CharField()
    net_revenue = serializers.CharField()


class ReportSerializer(serializers.Serializer):
    sale = serializers.IntegerField()
    currency = serializers.CharField()
    stock = serializers.IntegerField()
    sold = serializers.IntegerField()
    seconds_to_sell_out = serializers.FloatField(allow_null=True, help_text="The first time.")
    requests = _counts("Purchase requests, by outcome.")
    orders = _counts("By status.")
    entries = _counts("By state.")
    conversion = serializers.FloatField(allow_null=True, help_text="The share of orders ever paid.")
    revenue = serializers.CharField(help_text="Of the orders that are paid now.")
    net_revenue = serializers.CharField(
        help_text="The goods' price, less discounts, refunds and lost disputes."
    )
    refunds = serializers.CharField(help_text="Given back for the goods of refunded orders.")
    partial_refunds = serializers.CharField(help_text="Given back of paid orders.")
    refunds_due = serializers.IntegerField(help_text="Payments that are owed back.")
    variants = VariantReportSerializer(many=True)
