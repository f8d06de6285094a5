"""Asks an operator before a publication that they may not have meant."""

from collections.abc import Iterable
from typing import Any

from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from inventory.idempotency import fingerprint
from inventory.locks import locked_sales
from inventory.models import Sale, Sales
from seckill.console.base import admin_page
from seckill.operating.publishing import publishing_warning
from seckill.operating.sales import publish_sales


class Unconfirmed(ValidationError):
    """Its `confirmation` holds only for these very warnings, so a new cause is asked about too."""

    def __init__(self, warnings: list[str]) -> None:
        super().__init__(warnings)
        self.confirmation = fingerprint(warnings)


def require_confirmation(sales: Iterable[Sale], confirmation: str) -> None:
    found = ((sale, publishing_warning(sale)) for sale in sales)
    warnings = [f"{sale if sale.pk else sale.name}: {text}" for sale, text in found if text]
    if warnings and confirmation != (question := Unconfirmed(warnings)).confirmation:
        raise question


def publish_if_confirmed(sales: Sales, confirmation: str) -> list[Sale]:
    with locked_sales(sales.filter(draft=True)) as drafts:
        require_confirmation(drafts, confirmation)
        return publish_sales(sales=Sale.objects.filter(pk__in=[each.pk for each in drafts]))


def ask_to_publish(request: HttpRequest, question: Unconfirmed, *, back: str) -> HttpResponse:
    context = {"title": _("Publish anyway"), "warnings": question.messages, "back": back}
    return question_page(request, context, confirm=question.confirmation)


def question_page(request: HttpRequest, context: dict[str, Any], **hidden: str) -> HttpResponse:
    """The page sends the request again, with the answer."""
    names = ("action", "select_across", ACTION_CHECKBOX_NAME, "nonce")
    pairs = [(name, value) for name in names for value in request.POST.getlist(name)]
    return admin_page(request, "question.html", context | {"hidden": [*pairs, *hidden.items()]})
