"""Defines the field that reads a time as operators type it."""

from datetime import datetime
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.admin.widgets import AdminSplitDateTime
from django.core.exceptions import ValidationError
from django.utils import timezone

from inventory.common.spelling import read_time


class LocalTimeField(forms.SplitDateTimeField):
    """Reads a date and a time in SECKILL_TIME_ZONE."""

    def __init__(self, **kwargs: Any) -> None:
        kwargs.update(widget=AdminSplitDateTime, help_text=settings.TIME_ZONE)
        super().__init__(**kwargs)

    def prepare_value(self, value: Any) -> Any:
        """A time is written the same in every language. Chinese formats would drop the seconds."""
        if isinstance(value, datetime):
            return f"{timezone.localtime(value):%Y-%m-%d %H:%M:%S}".split()
        return value or ["", ""]

    def clean(self, value: Any) -> Any:
        if not (self.required or any(each and each.strip() for each in value)):
            return None
        if not all(value):
            raise ValidationError(self.error_messages["required"])
        return read_time(" ".join(value))
