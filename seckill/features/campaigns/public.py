"""Serves a campaign's programme to buyers, and describes it for OpenAPI."""

from django.utils.decorators import method_decorator
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.states import PUBLIC_STATES
from seckill.api.public import PublicSaleSerializer
from seckill.api.views import ApiView
from seckill.features.campaigns.programme import programme_of, shown_campaign
from seckill.middleware.ratelimit import rate_limit
from seckill.pages.views import briefly_shared

_AS_IN_A_SALE = (
    *("id", "name", "picture_url", "price", "list_price", "currency"),
    *("presale", "entry", "paused", "draw_at", "draw_state"),
)


class CampaignSaleSerializer(PublicSaleSerializer):
    """What a card shows of a sale."""

    def get_fields(self) -> dict[str, serializers.Field]:
        fields = super().get_fields()
        prices_differ = serializers.BooleanField(help_text="Some variants cost more than `price`.")
        return {name: fields[name] for name in _AS_IN_A_SALE} | {"prices_differ": prices_differ}


class SaleInSlotSerializer(serializers.Serializer):
    """How a sale stands in one slot."""

    id = serializers.IntegerField()
    state = serializers.ChoiceField(PUBLIC_STATES)
    remaining = serializers.IntegerField(help_text="Units that this slot can still give.")
    stock = serializers.IntegerField(help_text="The units of a full bar.")


class CampaignSlotSerializer(serializers.Serializer):
    starts_at = serializers.DateTimeField()
    ends_at = serializers.DateTimeField()
    sales = SaleInSlotSerializer(many=True)


class PublicCampaignSerializer(serializers.Serializer):
    """A campaign as buyers see it."""

    id = serializers.IntegerField()
    name = serializers.CharField()
    per_buyer_limit = serializers.IntegerField(allow_null=True)
    slots = CampaignSlotSerializer(many=True)
    sales = CampaignSaleSerializer(many=True)


@rate_limit("100/s")
class PublicCampaign(ApiView):
    @extend_schema(operation_id="campaigns_retrieve", responses=PublicCampaignSerializer)
    @method_decorator(briefly_shared)
    def get(self, request: Request, id: int) -> Response:
        """Its slots and its published sales. A sale without slots counts as one slot."""
        return Response(programme_of(shown_campaign(id)))
