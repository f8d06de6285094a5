import secrets
from datetime import timedelta
from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.decorators import permission_required
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from inventory.common.idempotency import Scope, fingerprint, idempotent
from inventory.common.money import format_amount
from inventory.models import Sale
from orders.models import Status
from orders.report import sale_report
from seckill.api.errors import as_problem
from seckill.api.public import public_document
from seckill.console.actions import ACTIONS, Done
from seckill.console.figures import live_figures
from seckill.console.forms import StockForm
from seckill.console.history import log_action
from seckill.pages.views import sale_page

may_watch = permission_required("inventory.view_sale", raise_exception=True)


@may_watch
def console(request: HttpRequest, sale_id: int) -> HttpResponse:
    sale = get_object_or_404(Sale, pk=sale_id)
    context = {
        **admin.site.each_context(request),
        "title": str(sale),
        "sale": sale,
        "is_over": timezone.now() >= sale.closes_at,
        "nonce": secrets.token_hex(16),
        "variants": [
            (each, format_amount(each.price, sale.currency)) for each in sale.variants.all()
        ],
        "stock_form": StockForm(sale),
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
    return render(request, "seckill/console.html", context)


@may_watch
def live(request: HttpRequest, sale_id: int) -> HttpResponse:
    return JsonResponse(live_figures(get_object_or_404(Sale, pk=sale_id)))


@may_watch
def preview(request: HttpRequest, sale_id: int) -> HttpResponse:
    sale = get_object_or_404(Sale.objects.for_display(), pk=sale_id)
    return sale_page(request, public_document(sale) | {"seed": None}, is_preview=True)


@may_watch
def report(request: HttpRequest, sale_id: int) -> HttpResponse:
    sale = get_object_or_404(Sale, pk=sale_id)
    context = {
        "title": str(sale),
        "sale": sale,
        "report": sale_report(sale),
        "statuses": Status.labels,
    }
    return render(request, "seckill/report.html", admin.site.each_context(request) | context)


@require_POST
def act(request: HttpRequest, sale_id: int, action: str) -> HttpResponse:
    if action not in ACTIONS:
        raise Http404
    if not request.user.has_perm(ACTIONS[action].permission):
        raise PermissionDenied
    fields = {name: request.POST.get(name, "") for name in ("delta", "reason", "sku")}
    # Each showing of the page has its own nonce, so a form that is sent twice acts once.
    nonce = request.POST.get("nonce") or secrets.token_hex(16)
    key = fingerprint(request.user.pk, nonce, action, fields)
    try:
        done = Done(*_perform(key, request.user.pk, sale_id, action, fields))
    except Exception as error:
        if (problem := as_problem(error)) is None:
            raise
        done = Done(str(problem), sale_id, is_bad=True)
    messages.add_message(request, messages.ERROR if done.is_bad else messages.SUCCESS, done.message)
    return redirect("admin:sale_console", done.sale_id)


@idempotent(Scope.CUSTOM, key=lambda key, *_: key, lifetime=timedelta(hours=1))
def _perform(key: str, user_id: Any, sale_id: int, action: str, fields: dict[str, str]) -> Done:
    sale = Sale.objects.get(pk=sale_id)
    done = ACTIONS[action].run(sale, fields, key)
    log_action(User(pk=user_id), sale, done.message)
    return done
