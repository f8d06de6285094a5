"""An order's page in the admin shows its checkouts, and can release an order that they hold."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from orders.models import Checkout, Order
from seckill.console.order_admin import Act
from seckill.console.order_forms import ReasonForm
from seckill.console.timeline import Moment
from seckill.features.checkouts.providers import BY_NAME
from seckill.features.checkouts.releasing import is_held, release


class ReleaseForm(ReasonForm):
    accepts = forms.BooleanField(
        label=_("I accept the risk"),
        help_text=_(
            "The provider has not said that this order is unpaid. Its buyer may have paid, or may "
            "still pay, and its units will go to others. You would then owe that money back."
        ),
    )

    def clean(self) -> None:
        self.cleaned_data.pop("accepts", None)


def _checkouts(order: Order, user: Any) -> Iterator[Moment]:
    for checkout in order.checkout_set.all():
        label = BY_NAME[checkout.provider].label
        if checkout.provider:
            yield Moment(checkout.created_at, _("Checkout opened"), f"{label} · {checkout.name}")
        if checkout.asked_at and (checkout.error or checkout.state != Checkout.State.OPEN):
            facts = filter(None, [label, checkout.get_state_display(), checkout.error])
            yield Moment(checkout.asked_at, _("Checkout asked about"), " · ".join(map(str, facts)))


ORDER_BUTTONS = [Act("release", _("Release the units"), ReleaseForm, release, is_held)]
TIMELINE = [_checkouts]
