from collections.abc import Sequence
from typing import Any

from django.contrib.admin.models import CHANGE, LogEntry
from django.db.models import Model
from django.utils.translation import gettext as _


def log_action(user: Any, changed: Model, what: str) -> None:
    """Add to the object's History in the admin."""
    log_actions(user, [changed], what)


def log_actions(user: Any, changed: Sequence[Model], what: str) -> None:
    LogEntry.objects.log_actions(user.pk, changed, CHANGE, what)


def describe_stock_change(*, delta: int, reason: str, sku: str = "") -> str:
    change = f"{delta:+d} {sku}".rstrip()
    return _("Stock %(change)s: %(reason)s") % {"change": change, "reason": reason}
