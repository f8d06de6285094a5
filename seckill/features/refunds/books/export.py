"""Serves the admin's page that exports the books as CSV."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.decorators import permission_required
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from inventory.database import pages
from seckill.console.base import ExtraPage, admin_page
from seckill.console.exports import download, records_csv
from seckill.features.refunds.books.transactions import (
    Period,
    Transaction,
    all_payments,
    transactions,
    with_news_in,
)

_TITLE, _PERMISSIONS = _("Export transactions"), ["orders.view_payment"]


def _day_field(label: Any) -> forms.DateField:
    return forms.DateField(
        label=label,
        required=False,
        help_text=settings.TIME_ZONE,
        widget=forms.DateInput({"type": "date"}),
        validators=[MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2999, 12, 31))],
    )


class DaysForm(forms.Form):
    first = _day_field(_("First day"))
    last = _day_field(_("Last day"))

    def clean(self) -> None:
        first, last = self.cleaned_data.get("first"), self.cleaned_data.get("last")
        if first and last and last < first:
            self.add_error("last", _("The last day cannot be before the first."))

    def period(self) -> Period:
        first, last = self.cleaned_data["first"], self.cleaned_data["last"]
        days, zone = (first, last and last + timedelta(days=1)), timezone.get_default_timezone()
        return Period(*(day and datetime.combine(day, time(), zone) for day in days))


@permission_required(_PERMISSIONS, raise_exception=True)
def export(request: HttpRequest) -> HttpResponseBase:
    form = DaysForm(request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return admin_page(request, "transactions.html", {"title": _TITLE, "form": form})
    lines = records_csv(
        _pages_of(form.period()),
        columns=Transaction._fields,
        texts=("payment_id", "id", "order_id"),
        times=("occurred_at",),
    )
    return download("transactions.csv", lines)


def _pages_of(period: Period) -> Iterator[list[dict[str, Any]]]:
    for keys in pages(with_news_in(all_payments(), period).values_list("pk"), "-pk"):
        payments = all_payments().filter(pk__any=[pk for (pk,) in keys]).order_by("-pk")
        yield [row._asdict() for row in transactions(list(payments), period)]


PAGE = ExtraPage("transactions/", export, "payment_transactions", _TITLE, _PERMISSIONS)
