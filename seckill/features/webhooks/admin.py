"""The admin lists the events with their webhooks' states, and can send them again."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from orders import outbox
from orders.models import EVENT_ORDER, Event, Order
from seckill.console.base import RecordAdmin, report_counts
from seckill.console.filters import SaleOfOrderFilter
from seckill.console.links import Linked
from seckill.console.search import OrderSearch
from seckill.console.timeline import Moment, url_of
from seckill.features.webhooks.delivery import resend
from seckill.features.webhooks.health import undelivered_webhooks
from seckill.monitoring.conditions import warnings_among


@admin.register(Event)
class EventAdmin(OrderSearch, Linked, RecordAdmin):
    actions = ("send_again",)
    list_display = ("message_id", "type", "order_link", "state", "attempts", "due_at", "last_error")
    fields = (*list_display, "content")
    list_filter = (SaleOfOrderFilter, "state")
    search_help_text = _("A webhook's ID, or anything that finds its order.")

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).annotate(order_id=EVENT_ORDER)

    def also_matching(self, term: str) -> Q:
        try:
            return Q(message_id=UUID(term.lower().removeprefix("msg_")))
        except ValueError:
            return Q()

    @admin.display(description=_("body"))
    def content(self, event: Event) -> str:
        return format_html("<code>{}</code>", event.body)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if not self.has_view_or_change_permission(request):  # Django checks only afterwards.
            raise PermissionDenied
        outbox.unpack()
        if request.method == "GET":
            for warning in warnings_among(undelivered_webhooks()):
                messages.error(request, warning)
        return super().changelist_view(request, extra_context)

    @admin.action(description=_("Send again"), permissions=["act"])
    def send_again(self, request: HttpRequest, queryset: Any) -> None:
        if not settings.SECKILL_WEBHOOK_URL:
            messages.error(request, _("Nothing was queued, because no webhook URL is set."))
            return
        delivered = queryset.filter(state=Event.State.DELIVERED).count()
        report_counts(
            request,
            done=(_("Queued again: %d"), resend(events=queryset)),
            skipped=(_("Skipped, because the shop has already taken them: %d"), delivered),
        )


def _webhooks(order: Order, user: Any) -> Iterator[Moment]:
    if not user.has_perm("orders.view_event"):
        return
    outbox.unpack()
    for event in Event.objects.alias(order_id=EVENT_ORDER).filter(order_id=order.pk).order_by("pk"):
        at = outbox.time_of(event)
        yield Moment(
            at, _("Webhook %s") % event.type, str(event.get_state_display()), url_of(event)
        )


TIMELINE = [_webhooks]
