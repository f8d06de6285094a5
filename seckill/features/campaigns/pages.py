"""Serves a campaign's page, whose script reads the programme, and its calendar files."""

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path, reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from seckill.features.campaigns.programme import shown_campaign, shown_sales, slots_of
from seckill.features.campaigns.reminders import calendar_file
from seckill.middleware.ratelimit import rate_limit
from seckill.pages.views import RATE, briefly_shared, common_page_data

WORDS = {
    "campaign_gone": _("This campaign has no sales just now."),
    "campaign_limit": _("Limit {per_buyer_limit} per buyer in the whole campaign"),
    "tab_running": _("Live now"),
    "units": _("{remaining} available"),
    "draw_at": _("Draw: {time}"),
    "remind": _("Remind me"),
    "look": _("Have a look"),
}


@rate_limit(RATE)
@require_safe
@briefly_shared
def channel(request: HttpRequest, campaign_id: int) -> HttpResponse:
    campaign, page_data = shown_campaign(campaign_id), common_page_data()
    page_data |= {"campaignId": campaign.pk, "words": page_data["words"] | WORDS}
    return render(request, "seckill/channel.html", {"campaign": campaign, "page_data": page_data})


@rate_limit(RATE)
@require_safe
def reminder(request: HttpRequest, campaign_id: int, sale_id: int, start: int) -> HttpResponse:
    """`start` is in Unix seconds. A slot that was postponed since gives its new time."""
    sale = get_object_or_404(shown_sales(), pk=sale_id, campaign=campaign_id)
    later = [each for each in enumerate(slots_of(sale)) if each[1].starts_at.timestamp() >= start]
    if not later or sale.closes_at <= timezone.now():
        raise Http404
    page = reverse("sale", args=[sale.pk])
    site = settings.SECKILL_PUBLIC_URL
    return HttpResponse(
        calendar_file(sale, *later[0], site + page if site else request.build_absolute_uri(page)),
        content_type="text/calendar; charset=utf-8",
        headers={"Cache-Control": "no-cache"},
    )


urlpatterns = [
    path("campaigns/<int:campaign_id>/", channel, name="campaign"),
    path("campaigns/<int:campaign_id>/<int:sale_id>-<int:start>.ics", reminder),
]
