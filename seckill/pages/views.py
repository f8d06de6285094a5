"""Renders the buyers' pages.

A page says nothing about its reader, whose orders the script fetches. So seckill/http/shared.py can
repeat one rendering to a whole crowd.
"""

from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from inventory.common.features import collect
from inventory.live.public_sale import stored_document
from inventory.models import Campaign, Sale
from orders.payments.senders import checkout_providers
from seckill.middleware.ratelimit import rate_limit
from seckill.pages import assets
from seckill.pages.listing import page_of_sales
from seckill.pages.words import WORDS

RATE = "200/s"
# A browser asks each time, by the ETag. nginx or a CDN may keep it for a second.
briefly_shared = cache_control(public=True, max_age=0, s_maxage=1)


@rate_limit(RATE)
@require_safe
@briefly_shared
def sales(request: HttpRequest) -> HttpResponse:
    context = page_of_sales(request.GET.get("page")) | {"page_data": common_page_data()}
    return render(request, "seckill/sales.html", context)


@rate_limit(RATE)
@require_safe
@briefly_shared
def own_orders(request: HttpRequest) -> HttpResponse:
    return render(request, "seckill/orders.html", {"page_data": common_page_data()})


@rate_limit(RATE)
@require_safe
@briefly_shared
def sale(request: HttpRequest, sale_id: int) -> HttpResponse:
    published = Sale.objects.published().for_display()
    return sale_page(request, stored_document(get_object_or_404(published, pk=sale_id)))


@require_safe
def asset(request: HttpRequest, version: str, name: str) -> HttpResponse:
    if name not in assets.TYPES:
        raise Http404
    # During an upgrade, a page may ask one release for the other's file.
    is_own = version == assets.version()
    return HttpResponse(
        assets.content_of(name),
        content_type=f"{assets.TYPES[name]}; charset=utf-8",
        headers={"Cache-Control": "public, max-age=31536000, immutable" if is_own else "no-store"},
    )


def sale_page(request: HttpRequest, document: Any, *, is_preview: bool = False) -> HttpResponse:
    providers = checkout_providers(document["currency"])
    page_data = common_page_data() | {
        "saleId": document["id"],
        "hasGuests": settings.SECKILL_DEMO and not settings.SECKILL_SIGN_IN_URL,
        "hasSandbox": settings.SECKILL_DEMO,
        "hasCheckouts": bool(providers),
        "checkoutUrl": settings.SECKILL_CHECKOUT_URL,
        "preview": document if is_preview else None,
        **dict(collect("pages", "SALE_PAGE_DATA")),
    }
    context = {"sale": document, "page_data": page_data, "providers": providers}
    context["fails_inside_wechat"] = not all(each.works_inside_wechat for each in providers)
    context["campaign"] = (
        Campaign.objects.filter(pk=document["campaign"]).first() if document["campaign"] else None
    )
    return render(request, "seckill/sale.html", context)


def common_page_data() -> dict[str, Any]:
    return {
        "signInUrl": settings.SECKILL_SIGN_IN_URL,
        "buyerClaim": settings.SECKILL_JWT_BUYER_CLAIM,
        "words": WORDS,
    }
