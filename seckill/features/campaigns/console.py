"""Serves a campaign's console and its report. They show and change sales, by those permissions."""

from django.contrib import messages
from django.contrib.auth.decorators import permission_required
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.translation import gettext as _

from inventory.models import Campaign, Sale
from seckill.console import together
from seckill.console.base import admin_page
from seckill.console.figures import SERIES, is_over
from seckill.console.views import may_watch, report_context
from seckill.features.campaigns import figures
from seckill.operating.report import campaign_report
from seckill.preflight.checking import preflight

may_change = permission_required("inventory.change_sale", raise_exception=True)


@may_watch
def console(request: HttpRequest, campaign_id: int) -> HttpResponse:
    campaign = get_object_or_404(Campaign, pk=campaign_id)
    sales = figures.sales_of(campaign)
    context = {
        "title": campaign.name,
        "campaign": campaign,
        "sales": sales,
        "is_public": not all(sale.draft for sale in sales),
        "paused": {sale.paused for sale in sales if not is_over(sale)},
        "version": figures.version_of(campaign, sales),
        "revenue": figures.revenue_of(sales),
        "columns": figures.COLUMNS,
        "series": SERIES,
    }
    return admin_page(request, "campaign_console.html", context)


@may_watch
def live(request: HttpRequest, campaign_id: int) -> HttpResponse:
    return JsonResponse(figures.live_figures(get_object_or_404(Campaign, pk=campaign_id)))


@may_watch
def report(request: HttpRequest, campaign_id: int) -> HttpResponse:
    campaign = get_object_or_404(Campaign, pk=campaign_id)
    added_up = campaign_report(campaign)
    sales = Sale.objects.select_related("goods").in_bulk(each["sale"] for each in added_up["sales"])
    rows = [(sales.get(each["sale"]), each) for each in added_up["sales"]]
    context = {"title": campaign.name, "campaign": campaign, "rows": rows}
    return admin_page(request, "campaign_report.html", context | report_context(added_up))


@may_change
def readiness(request: HttpRequest, campaign_id: int) -> HttpResponse:
    """The findings name hosts and settings, so watching is not enough to see them."""
    campaign = get_object_or_404(Campaign, pk=campaign_id)
    findings = preflight(campaign_id=campaign.pk)
    context = {"title": campaign.name, "campaign": campaign, "findings": findings}
    return admin_page(request, "campaign_preflight.html", context)


@may_change
def act(request: HttpRequest, campaign_id: int, action: str) -> HttpResponse:
    if action not in ("pause", "resume", "postpone"):
        raise Http404
    campaign = get_object_or_404(Campaign, pk=campaign_id)
    sales = Sale.objects.filter(campaign=campaign)
    back = reverse("admin:campaign_console", args=[campaign_id])
    if request.method != "POST":  # The login page leads here, but has dropped the form.
        messages.warning(request, _("Your sign-in had lapsed, so nothing was done."))
    elif action == "postpone":
        return together.postpone(request, sales, back=back, campaign=campaign)
    else:
        together.set_paused(request, sales, paused=action == "pause", campaign=campaign)
    return redirect(back)
