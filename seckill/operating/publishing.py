"""A sale whose start has passed cannot become a draft again, so publishing one asks first."""

from django.utils import timezone
from django.utils.translation import gettext as _

from inventory.models import Sale
from inventory.slots import is_between


def publishing_warning(sale: Sale) -> str:
    """Return the cause, if any, to ask an operator before this sale is published now."""
    now = timezone.now()
    if now >= sale.ends_at:
        return _("Its end has passed, so nobody could buy.")
    if sale.draw_at and now >= sale.draw_at:
        return _("The time of its draw has passed, so it would be drawn with no entries.")
    if now < sale.starts_at:
        return ""
    if sale.paused or is_between(sale.slots, now):
        return _("Its start has passed, so its prices would be fixed at once.")
    return _("Its start has passed, so it would open at once.")
