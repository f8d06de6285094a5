"""On an order's page in the admin, support corrects its address."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from orders.models import Order
from orders.models.orders import ADDRESS_PARTS
from seckill.console.order_admin import Act
from seckill.console.order_forms import ReasonForm
from seckill.features.addresses.addresses import correct_address, takes_address
from seckill.features.addresses.cleaning import MAX_LENGTH


class AddressForm(ReasonForm):
    def __init__(self, data: Any, order: Order) -> None:
        super().__init__(data, order)
        self.initial = order.address or {}
        # The browser must not offer the operator's own address.
        widget = forms.TextInput({"autocomplete": "off", "class": "vTextField"})
        self.fields = {
            part: forms.CharField(label=label, max_length=MAX_LENGTH, required=False, widget=widget)
            for part, label in ADDRESS_PARTS.items()
        }


ORDER_BUTTONS = [
    Act("readdress", _("Change the address"), AddressForm, correct_address, takes_address)
]
