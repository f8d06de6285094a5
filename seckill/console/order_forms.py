"""Defines the small forms behind the buttons on an order's page.

A form's cleaned data are the keyword arguments of its action.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from django import forms
from django.utils.translation import gettext_lazy as _

from inventory.common.spelling import read_time
from inventory.idempotency import fingerprint
from orders.models import Order, Payment
from seckill.console.timeline import Moment


class ReasonForm(forms.Form):
    reason = forms.CharField(label=_("Reason"), max_length=200)
    page = "order_action.html"

    def __init__(self, data: Any, order: Order) -> None:
        super().__init__(data)
        self.order = order

    def warning(self) -> str:
        """Says what is amiss after the action, if it did less than the operator hoped for."""
        return ""


class ExtensionForm(ReasonForm):
    pay_by = forms.CharField(label=_("New deadline"), help_text=_("Such as 2027-01-31 20:00."))

    def clean_pay_by(self) -> Any:
        return read_time(self.cleaned_data["pay_by"], is_an_end=True)


class Question(NamedTuple):
    consequences: list[Any]
    confirmation: str  # The page sends this back, to say that the operator has seen them.


class ConfirmedForm(ReasonForm):
    """Says what it will do, and acts only when that is confirmed for an unchanged order."""

    page = "order_confirmation.html"
    question: Question | None = None

    def facts(self) -> Iterable[Any]:
        """Gives the sentences above the form."""
        raise NotImplementedError

    def earlier(self) -> list[Moment]:
        """Lists the earlier refunds, which are shown above the form."""
        raise NotImplementedError

    def consequences(self) -> Iterable[Any]:
        """Gives a sentence for each effect, or none if nothing is left to do. It may refuse."""
        raise NotImplementedError

    def state(self) -> str:
        """Fingerprints all that the consequences depend on."""
        order = Order.objects.filter(pk=self.order.pk).values_list()
        payments = Payment.objects.filter(order_id=self.order.pk).order_by("pk").values_list()
        return fingerprint(list(order), list(payments), len(self.earlier()))
