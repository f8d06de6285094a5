"""The shop lends units to a sale, hears who bought them, and takes back the rest.

A process may die at any line. Each step is then simply run again, and no unit is counted twice.
"""

import uuid
from typing import Any

import httpx
from django.conf import settings
from django.db import transaction
from django.db.models import F

from .models import Cursor, Loan, Product, Purchase


def call(method: str, path: str, body: object = None, key: object = None) -> httpx.Response:
    headers = {"Authorization": f"Token {settings.SECKILL_OPERATOR_TOKEN}"}
    headers |= {"Idempotency-Key": str(key)} if key else {}
    url = f"{settings.SECKILL_URL.rstrip('/')}/api/v1/operator/{path}"
    return httpx.request(method, url, json=body, headers=headers, timeout=30)


@transaction.atomic
def lend(*, key: uuid.UUID, product: Product, units: int, **terms: object) -> Loan:
    """Set units aside, once for each key. `follow` then creates their sale with these terms."""
    facts = {"product": product, "units": units, "terms": terms}
    loan, is_new = Loan.objects.get_or_create(key=key, defaults=facts)
    if is_new:
        Product.objects.filter(pk=product.pk).update(stock=F("stock") - units)
    return loan


def follow() -> bool:
    """Create the new sales and deal with one page of events. Return whether there are more."""
    for product in Product.objects.filter(goods_id=None, loan__isnull=False).distinct():
        goods = call("POST", "goods", {"name": product.name}).raise_for_status().json()
        Product.objects.filter(pk=product.pk, goods_id=None).update(goods_id=goods["id"])
    # The cursor and the events' effects are committed together, so each event counts exactly once.
    with transaction.atomic():
        cursor, _ = Cursor.objects.select_for_update().get_or_create(pk=1)
        for loan in Loan.objects.filter(sale_id=None, refusal="").exclude(product__goods_id=None):
            _create_sale(loan)
        page = call("GET", f"events?after={cursor.after}").raise_for_status().json()
        for event in page["results"]:
            _deal_with(event["type"], event["data"])
            cursor.after = event["id"]
        cursor.save()
        for loan in Loan.objects.filter(is_due=True):
            answer = call("POST", f"sales/{loan.sale_id}/hand-back")
            if answer.status_code != 409:  # After a 409, as for a late payment, it stays due.
                variants = answer.raise_for_status().json()["variants"]
                _take_back(loan, sum(variant["handed_back"] for variant in variants))
    return bool(page["next"])


def _create_sale(loan: Loan) -> None:
    """An earlier try may have created the sale, although its answer was lost."""
    found = call("GET", f"sales?external_id={loan.key}").raise_for_status().json()["results"]
    if not found:
        sale = {"goods": loan.product.goods_id, "stock": loan.units, "external_id": str(loan.key)}
        answer = call("POST", "sales", loan.terms | sale, key=loan.key)
        if answer.status_code == 400:
            loan.refusal = answer.text
            _take_back(loan, loan.units)
            return
        found = [answer.raise_for_status().json()]
    loan.sale_id = found[0]["id"]
    loan.save()


def _deal_with(event_type: str, data: dict[str, Any]) -> None:
    if event_type == "sale.settled":
        Loan.objects.filter(sale_id=data["id"]).update(is_due=True)
    elif "sale" in data and (loan := Loan.objects.filter(sale_id=data["sale"]).first()):
        facts = {name: data[name] for name in ("buyer", "quantity", "status")}
        Purchase.objects.update_or_create(order_id=data["id"], loan=loan, defaults=facts)


def _take_back(loan: Loan, total: int) -> None:
    """Seckill gives the total so far, so only what is new joins the stock."""
    Product.objects.filter(pk=loan.product_id).update(stock=F("stock") + total - loan.taken_back)
    loan.taken_back, loan.is_due = total, False
    loan.save()
