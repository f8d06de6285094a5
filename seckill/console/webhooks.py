from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from orders.models import Event
from orders.webhooks import resend
from seckill.console.base import RecordAdmin


@admin.register(Event)
class EventAdmin(RecordAdmin):
    actions = ("send_again",)
    list_display = ("message_id", "type", "state", "attempts", "due_at", "last_error")
    list_filter = ("state",)

    @admin.action(description=_("Send again"), permissions=["act"])
    def send_again(self, request: HttpRequest, queryset: Any) -> None:
        self.message_user(request, _("Queued again: %d") % resend(events=queryset))
