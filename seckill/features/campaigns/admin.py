"""Shows campaigns in the admin. A campaign's console and report are pages under its address."""

from typing import Any

from django.contrib import admin
from django.db.models import Count
from django.http import HttpRequest
from django.urls import path, reverse
from django.utils.translation import gettext_lazy as _

from inventory.models import Campaign
from seckill.console.base import ServiceAdmin
from seckill.console.links import anchor
from seckill.features.campaigns import console
from seckill.operating import campaigns


@admin.register(Campaign)
class CampaignAdmin(ServiceAdmin):
    fields = campaigns.FIELDS
    list_display = ("name", "watch", "sale_count", "per_buyer_limit", "id")
    ordering = ["-pk"]
    search_fields = ("name",)

    def get_queryset(self, request: HttpRequest) -> Any:
        return Campaign.objects.annotate(sale_count=Count("sales"))

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        may_watch = request.user.has_perm("inventory.view_sale")
        return [name for name in self.list_display if may_watch or name != "watch"]

    @admin.display(description=_("Console"))
    def watch(self, campaign: Campaign) -> str:
        return anchor(reverse("admin:campaign_console", args=[campaign.pk]), _("Watch live"))

    @admin.display(description=_("sales"))
    def sale_count(self, campaign: Any) -> int:
        return campaign.sale_count

    def get_urls(self) -> list[Any]:
        pages: dict[str, Any] = {
            "report": ("report/", console.report),
            "preflight": ("preflight/", console.readiness),
            "console": ("console/", console.console),
            "live": ("console/live", console.live),
            "act": ("console/<slug:action>", console.act),
        }
        protect = self.admin_site.admin_view
        return [
            *(
                path(f"<int:campaign_id>/{rest}", protect(view), name=f"campaign_{name}")
                for name, (rest, view) in pages.items()
            ),
            *super().get_urls(),
        ]

    def save_model(self, request: HttpRequest, obj: Campaign, form: Any, change: bool) -> None:
        if change:
            campaigns.update_campaign(campaign_id=obj.pk, values=form.cleaned_data)
        else:
            obj.pk = campaigns.create_campaign(values=form.cleaned_data).pk

    def delete_model(self, request: HttpRequest, obj: Campaign) -> None:
        campaigns.delete_campaign(campaign_id=obj.pk)
