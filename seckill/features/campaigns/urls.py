"""Serves the operators' routes for campaigns."""

from typing import Any

from django.db import transaction
from django.urls import path
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.models import Campaign, Sale
from seckill.api.fields import StrictSerializer
from seckill.api.operator_serializers import ReportSerializer
from seckill.api.views import OperatorView, urls_of
from seckill.console.history import POSTPONED, log_action, log_actions, log_changes
from seckill.features.campaigns.public import PublicCampaign
from seckill.operating import campaigns, sales
from seckill.operating.report import campaign_report


class CampaignSerializer(StrictSerializer, serializers.ModelSerializer):
    sales: Any = serializers.PrimaryKeyRelatedField(many=True, read_only=True)

    class Meta:
        model = Campaign
        fields = ("id", *campaigns.FIELDS, "sales")


class PostponementSerializer(StrictSerializer):
    seconds = serializers.IntegerField(min_value=1, max_value=sales.MAX_POSTPONEMENT_S)


class CurrencyReportSerializer(serializers.Serializer):
    currency = serializers.CharField()
    revenue = serializers.CharField()
    net_revenue = serializers.CharField()
    refunds = serializers.CharField()
    partial_refunds = serializers.CharField()


class CampaignReportSerializer(serializers.Serializer):
    campaign = serializers.IntegerField()
    stock = serializers.IntegerField()
    sold = serializers.IntegerField()
    refunds_due = serializers.IntegerField()
    requests = serializers.DictField(child=serializers.IntegerField())
    orders = serializers.DictField(child=serializers.IntegerField())
    entries = serializers.DictField(child=serializers.IntegerField())
    conversion = serializers.FloatField(allow_null=True)
    currencies = CurrencyReportSerializer(many=True)
    sales = ReportSerializer(many=True)


class OperatorCampaigns(OperatorView, viewsets.ModelViewSet):
    queryset = Campaign.objects.prefetch_related("sales")
    serializer_class = CampaignSerializer
    codenames = dict.fromkeys(("pause", "resume", "postpone"), "change_sale")
    codenames["report"] = "view_sale"
    safe_to_repeat = ("pause", "postpone")

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = campaigns.create_campaign(values=serializer.validated_data)

    def perform_update(self, serializer: Any) -> None:
        before, values = serializer.instance, serializer.validated_data
        serializer.instance = campaigns.update_campaign(campaign_id=before.pk, values=values)
        old = {name: getattr(before, name) for name in values}
        log_changes(self.request.user, serializer.instance, old, values)

    def perform_destroy(self, instance: Campaign) -> None:
        campaigns.delete_campaign(campaign_id=instance.pk)

    @extend_schema(responses=CampaignReportSerializer)
    @action(detail=True)
    def report(self, request: Request, pk: str) -> Response:
        """The reports of its published sales, and their sums. Money is summed by currency."""
        return Response(campaign_report(self.get_object()))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, pk: str) -> Response:
        """Pause all of its sales that have not ended."""
        return self._set_paused(_("Paused."), paused=True)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, pk: str) -> Response:
        return self._set_paused(_("Resumed."), paused=False)

    @extend_schema(request=PostponementSerializer, responses=CampaignSerializer)
    @action(detail=True, methods=["post"])
    def postpone(self, request: Request, pk: str) -> Response:
        """Move all of its sales that have not ended. Send an Idempotency-Key to retry safely."""
        campaign, asked = self.get_object(), self.valid(PostponementSerializer)

        def postpone() -> None:
            moved = sales.postpone_sales(sales=Sale.objects.filter(campaign=campaign), **asked)
            log_actions(request.user, moved, POSTPONED, **asked)
            log_action(request.user, campaign, POSTPONED, **asked)

        with transaction.atomic():  # The key commits with the move, so no retry moves them twice.
            self.once(postpone)
        return Response(self.get_serializer(campaign).data)

    def _set_paused(self, text: Any, *, paused: bool) -> Response:
        self.require_no_fields()
        campaign = self.get_object()
        changed = sales.pause_sales(sales=Sale.objects.filter(campaign=campaign), paused=paused)
        log_actions(self.request.user, changed, text)
        return self.done(campaign, text)


urlpatterns = urls_of({"operator/campaigns": OperatorCampaigns})
urlpatterns.append(path("campaigns/<int:id>", PublicCampaign.as_view()))
