"""The pages hold nothing of one buyer, so each process reads PostgreSQL once a second for all."""

from typing import Any

from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from inventory.models import Sale
from seckill.api.pagination import NewestFirst
from seckill.api.public import listed_sales, public_document
from seckill.middleware.ratelimit import rate_limit
from seckill.pages.words import STATE_NAMES, WORDS

CACHE_S = 1
RATE = "200/s"


@rate_limit(RATE)
@require_safe
def sales(request: HttpRequest) -> HttpResponse:
    def read() -> list[dict[str, object]]:
        newest = listed_sales().order_by("-pk")[: NewestFirst.page_size]
        return [public_document(sale) for sale in newest]

    documents: Any = cache.get_or_set("sales", read, CACHE_S)
    rows = [(sale, STATE_NAMES[sale["state"]]) for sale in documents]
    rows.sort(key=lambda row: row[0]["state"] == "ended")
    return render(request, "seckill/sales.html", {"sales": rows})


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
        "demo": settings.SECKILL_DEMO,
        "checkoutUrl": settings.SECKILL_CHECKOUT_URL,
        "words": WORDS,
    }
    context = {"sale": document, "state": STATE_NAMES[document["state"]], "page_data": page_data}
    return render(request, "seckill/sale.html", context | {"is_preview": is_preview})
