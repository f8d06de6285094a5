"""Serves the page that exports a buyer, and the one that erases them in two steps.

The first step looks the name up and shows what would go. The second erases, but only if that is
still what would go. Otherwise it shows the new list.
"""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import permission_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from inventory.idempotency import fingerprint
from inventory.models import MAX_BUYER_LENGTH, Block
from orders.models import Order
from seckill.console.base import ExtraPage, admin_page
from seckill.console.links import related_lists
from seckill.console.refusals import REFUSALS, add_refusal
from seckill.features.privacy.erasure import Traces, erase_and_log, find_traces
from seckill.features.privacy.export import PERMISSIONS, export_buyer


class BuyerForm(forms.Form):
    buyer = forms.CharField(
        label=_("Buyer"),
        max_length=MAX_BUYER_LENGTH,
        help_text=_("The exact name, with its capital letters."),
    )


@permission_required(PERMISSIONS, raise_exception=True)
def export(request: HttpRequest) -> HttpResponse:
    form = BuyerForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            document = export_buyer(**form.cleaned_data)
            if document["found"]:
                return JsonResponse(
                    document,
                    json_dumps_params={"ensure_ascii": False, "indent": 2},
                    headers={"Content-Disposition": 'attachment; filename="buyer.json"'},
                )
            form.add_error("buyer", _("No record had this name."))
        except REFUSALS as refusal:
            add_refusal(form, refusal)
    return admin_page(request, "order_action.html", {"title": _("Export a buyer"), "form": form})


@permission_required("orders.erase_buyer", raise_exception=True)
def erase(request: HttpRequest) -> HttpResponse:
    form = BuyerForm(request.POST if request.method == "POST" else None)
    context: dict[str, Any] = {"title": _("Erase a buyer"), "form": form}
    if form.is_valid():
        buyer = form.cleaned_data["buyer"]
        try:
            preview = _preview(request.user, buyer)
            is_current = request.POST.get("confirm") == preview["fingerprint"]
            lift_block = "lift_block" in request.POST
            if is_current and (lift_block or not preview["traces"].block_id):
                _report(request, erase_and_log(request.user, buyer=buyer, lift_block=lift_block))
                return redirect("admin:orders_order_changelist")
            context |= {
                "preview": preview,
                "is_outdated": "confirm" in request.POST and not is_current,
            }
        except REFUSALS as refusal:
            add_refusal(form, refusal)
    return admin_page(request, "erase.html", context)


def _preview(user: Any, buyer: str) -> dict[str, Any]:
    traces = find_traces(buyer=buyer)
    models = [*([Order] if traces.order_ids else []), *([Block] if traces.block_id else [])]
    return {
        "buyer": buyer,
        "traces": traces,
        "fingerprint": fingerprint(buyer, traces),
        "lists": related_lists(user, "?" + urlencode({"buyer": buyer}), *models),
    }


def _report(request: HttpRequest, traces: Traces) -> None:
    if traces.found:
        messages.success(request, _("Erased. Orders that were theirs: %d") % len(traces.order_ids))
    else:
        messages.warning(request, _("No record had this name."))
    if traces.block_id:
        messages.warning(request, _("Their block was lifted, so they can buy again."))


ORDER_PAGES = [
    ExtraPage("export-buyer/", export, "order_export_buyer", _("Export a buyer"), PERMISSIONS),
    ExtraPage("erase/", erase, "order_erase", _("Erase a buyer"), ["orders.erase_buyer"]),
]
