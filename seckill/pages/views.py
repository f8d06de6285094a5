"""The pages hold nothing of one buyer, so each process reads PostgreSQL once a second for all."""

from typing import Any

from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from inventory.models import Sale
from seckill.api.public import public_document
from seckill.middleware.ratelimit import rate_limit
from seckill.pages.listing import page_of_sales
from seckill.pages.words import WORDS

CACHE_S = 1
RATE = "200/s"


@rate_limit(RATE)
@require_safe
def sales(request: HttpRequest) -> HttpResponse:
    return render(request, "seckill/sales.html", page_of_sales(request.GET.get("page")))


@rate_limit(RATE)
@require_safe
def sale(request: HttpRequest, sale_id: int) -> HttpResponse:
    def read() -> dict[str, object]:
        published = Sale.objects.published().for_display()
        return public_document(get_object_or_404(published, pk=sale_id))

    return sale_page(request, cache.get_or_set(f"sale:{sale_id}", read, CACHE_S))


def sale_page(request: HttpRequest, document: Any, *, is_preview: bool = False) -> HttpResponse:
    page_data = {
        "saleId": document["id"],
        "hasGuests": settings.SECKILL_DEMO and not settings.SECKILL_SIGN_IN_URL,
        "hasSandbox": settings.SECKILL_DEMO,
        "signInUrl": settings.SECKILL_SIGN_IN_URL,
        "checkoutUrl": settings.SECKILL_CHECKOUT_URL,
        "preview": document if is_preview else None,
        "words": WORDS,
    }
    return render(request, "seckill/sale.html", {"sale": document, "page_data": page_data})
