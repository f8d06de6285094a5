"""Gives a settled sale's console the button that hands its unsold units back."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from inventory.models import Sale
from seckill.console.actions import Action, Button, Done
from seckill.features.hand_back.handing import HANDED_BACK, hand_back
from seckill.features.hand_back.settled import settled_sales


def _hand_back(sale: Sale, fields: dict[str, str], key: str) -> Done:
    if not (units := hand_back(sale_id=sale.pk)):
        raise ValidationError(_("No unit is left to hand back."))
    return Done(HANDED_BACK, {"units": units})


def _is_offered(sale: Sale) -> bool:
    return bool(sale.unsold) and settled_sales().filter(pk=sale.pk).exists()


CONSOLE_BUTTONS = [
    Button(
        "hand-back",
        Action(_hand_back, is_safe_to_repeat=True),
        label=_("Hand unsold units back"),
        confirm=_("Give the unsold units back to the shop? They leave this sale for good."),
        is_offered=_is_offered,
    )
]
