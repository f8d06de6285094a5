"""Serves a sale's console, its report and its preview.

The console is one page that asks `live` for its figures. Each of its buttons posts to `act`, which
runs one of its actions and leads back to the console with a message.
"""

import secrets
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import permission_required
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.translation import gettext as _

from inventory.common.money import format_amount
from inventory.idempotency import Scope, fingerprint, run_once
from inventory.live.public_sale import stored_document
from inventory.live.traffic import HISTORY_SECONDS
from inventory.models import Sale, StockMovement
from orders.models import Entry, Event, Order, Payment, Status
from seckill.console.actions import all_actions, feature_buttons
from seckill.console.base import admin_page
from seckill.console.figures import (
    SERIES,
    by_series,
    has_entries,
    is_over,
    live_figures,
    unpaid_wins_by_variant,
    version_of,
)
from seckill.console.forms import StockForm
from seckill.console.history import log_action
from seckill.console.links import related_lists
from seckill.console.questions import Unconfirmed, ask_to_publish
from seckill.console.refusals import in_plain_words
from seckill.operating import used_keys
from seckill.operating.report import demand_by_variant, sale_report
from seckill.pages.views import sale_page
from seckill.preflight.checking import preflight

may_watch = permission_required("inventory.view_sale", raise_exception=True)


@may_watch
def console(request: HttpRequest, sale_id: int) -> HttpResponse:
    sale = get_object_or_404(Sale.objects.real(), pk=sale_id)
    entries = [Entry] if has_entries(sale) else []
    context = {
        "title": str(sale),
        "sale": sale,
        "is_over": is_over(sale),
        "version": version_of(sale),
        "lists": related_lists(
            request.user, f"?sale={sale.pk}", Order, *entries, Payment, Event, StockMovement
        ),
        **(_report_of(sale) if is_over(sale) else _demand_of(sale)),
        "nonce": secrets.token_hex(16),
        "variants": [
            (each, format_amount(each.price, sale.currency)) for each in sale.variants.all()
        ],
        "stock_form": StockForm(sale, initial=request.session.pop(f"typed:{sale.pk}", None)),
        "buttons": [
            button
            for button in feature_buttons()
            if request.user.has_perm(button.action.permission) and button.is_offered(sale)
        ],
        "series": SERIES,
        "chart_minutes": HISTORY_SECONDS // 60,
        "tiles": {
            "left": _("Left"),
            "queued": _("Queued"),
            "awaiting": _("Awaiting payment"),
            "paid": _("Paid"),
            "returned": _("Returned"),
            "stock": _("Stock"),
            "waiting": _("In the waiting room"),
            "backlog": _("Backlog age (s)"),
        },
    }
    return admin_page(request, "console.html", context)


@may_watch
def live(request: HttpRequest, sale_id: int) -> HttpResponse:
    return JsonResponse(live_figures(get_object_or_404(Sale.objects.real(), pk=sale_id)))


@permission_required("inventory.change_sale", raise_exception=True)
def readiness(request: HttpRequest, sale_id: int) -> HttpResponse:
    """The findings name hosts and settings, so watching a sale is not enough to see them."""
    sale = get_object_or_404(Sale.objects.real(), pk=sale_id)
    context = {"title": str(sale), "sale": sale, "findings": preflight(sale.pk)}
    return admin_page(request, "preflight.html", context)


@may_watch
def preview(request: HttpRequest, sale_id: int) -> HttpResponse:
    sale = get_object_or_404(Sale.objects.for_display(), pk=sale_id)
    return sale_page(request, stored_document(sale) | {"seed": None}, is_preview=True)


@may_watch
def report(request: HttpRequest, sale_id: int) -> HttpResponse:
    sale = get_object_or_404(Sale.objects.real(), pk=sale_id)
    return admin_page(request, "report.html", {"title": str(sale), "sale": sale} | _report_of(sale))


def report_context(report: dict[str, Any]) -> dict[str, object]:
    requests = by_series(report["requests"])
    outcomes = [(SERIES[name], count) for name, count in requests.items() if count]
    return {"report": report, "statuses": Status.labels, "outcomes": outcomes}


def _report_of(sale: Sale) -> dict[str, object]:
    return report_context(sale_report(sale)) | _demand_of(sale)


def _demand_of(sale: Sale) -> dict[str, object]:
    if not has_entries(sale):
        return {}
    unpaid = unpaid_wins_by_variant(sale)
    demand = [each | {"unpaid": unpaid[number]} for number, each in demand_by_variant(sale).items()]
    return {"demand": demand, "entry_states": Entry.State.labels}


def act(request: HttpRequest, sale_id: int, action: str) -> HttpResponse:
    if action not in all_actions():
        raise Http404
    if not request.user.has_perm(all_actions()[action].permission):
        raise PermissionDenied
    if request.method != "POST":  # The login page leads here, but has dropped the form.
        messages.warning(request, _("Your sign-in had lapsed, so nothing was done."))
        return redirect("admin:sale_console", sale_id)
    fields = {name: request.POST.get(name, "") for name in ("confirm", "delta", "reason", "sku")}
    # Each showing of the page has its own nonce, so a form that is sent twice acts once.
    nonce = request.POST.get("nonce") or secrets.token_hex(16)
    key = fingerprint(request.user.pk, nonce, action, fields)
    try:
        level, message, sale_id = run_once(
            lambda: _perform(request, key, sale_id, action, fields),
            scope=Scope.CUSTOM,
            key=key,
            request=fingerprint(sale_id),
            lifetime=timedelta(hours=1),
            is_safe_to_repeat=all_actions()[action].is_safe_to_repeat,
        )
    except Unconfirmed as question:
        return ask_to_publish(request, question, back=reverse("admin:sale_console", args=[sale_id]))
    except Exception as error:
        level, message = messages.ERROR, in_plain_words(error)
        request.session[f"typed:{sale_id}"] = fields  # The console fills its form with them again.
    messages.add_message(request, level, message)
    return redirect("admin:sale_console", sale_id)


def _perform(
    request: HttpRequest, key: str, sale_id: int, action: str, fields: dict[str, str]
) -> tuple[int, str, int]:
    """Returns the message's level and text, and the sale whose console to show next."""
    sale = Sale.objects.real().get(pk=sale_id)
    is_repeat = used_keys.is_used(key)
    done = all_actions()[action].run(sale, fields, key)
    if not is_repeat:
        log_action(request.user, sale, done.text, **done.values)
    message = f"{done.text % done.values} {'; '.join(done.findings)}".strip()
    level = messages.ERROR if done.findings else messages.SUCCESS
    return level, message, done.next_sale_id or sale_id
