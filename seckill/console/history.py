from typing import Any

from django.contrib.admin.models import CHANGE, LogEntry
from django.db.models import Model


def log_action(user: Any, changed: Model, what: str) -> None:
    """Add to the object's History in the admin."""
    LogEntry.objects.log_actions(user.pk, [changed], CHANGE, what)
