"""Serves the admin's exports, and its page for importing sales.

An upload is first a dry run, whose plan, warnings or faults the page shows. The operator then
confirms that very file with those very options. The warnings are shown once more after the import.
"""

import base64
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.decorators import permission_required
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from inventory.idempotency import fingerprint
from inventory.locks import SaleBusy
from inventory.models import Sale
from seckill.console.base import ExtraPage, admin_page
from seckill.console.exports import download
from seckill.console.history import log_actions
from seckill.features.spreadsheets.cells import read_cell
from seckill.features.spreadsheets.export import orders_csv, sales_csv
from seckill.features.spreadsheets.files import MAX_BYTES
from seckill.features.spreadsheets.importing import DEFAULTS, Plan, import_sales
from seckill.features.spreadsheets.remarks import BadFile

MAX_SHOWN = 500
_ENCODINGS = ("UTF-8", "GBK", "Windows-1252", "UTF-16")
_PERMISSIONS = ("inventory.add_sale", "inventory.change_sale", "inventory.add_goods")
may_import = permission_required(_PERMISSIONS, raise_exception=True)


class ImportForm(forms.Form):
    file = forms.FileField(label=_("File"), required=False)
    encoding = forms.ChoiceField(
        label=_("Encoding of a CSV file"),
        choices=[(name, name) for name in _ENCODINGS],
        required=False,
    )
    currency = forms.CharField(label=_("Currency"), required=False)
    starts_at = forms.CharField(label=_("Start"), required=False)
    ends_at = forms.CharField(label=_("End"), required=False)
    publish = forms.BooleanField(label=_("Publish at once"), required=False)
    # The file comes back with each showing of the page, so the server keeps nothing in between.
    name = forms.CharField(widget=forms.HiddenInput, required=False)
    content = forms.CharField(widget=forms.HiddenInput, required=False)

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        defaults = {}
        for name in filter(given.get, DEFAULTS):
            try:
                defaults[name] = read_cell(name, given[name])
            except forms.ValidationError as error:
                self.add_error(name, error)
        if upload := given.get("file"):
            given |= {"name": upload.name, "content": base64.b64encode(upload.read(MAX_BYTES + 1))}
        try:
            content = base64.b64decode(given.get("content", ""))
        except ValueError:
            content = b""
        if not content:
            raise forms.ValidationError(_("Choose a file."))
        return {
            "name": given.get("name", ""),
            "content": content,
            "encoding": given.get("encoding") or _ENCODINGS[0],
            "defaults": defaults,
            "publish": given["publish"],
        }


@may_import
def upload(request: HttpRequest) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    context: dict[str, Any] = {"title": _("Import sales"), "form": form}
    if form.is_valid():
        options = form.cleaned_data
        # Only what was shown can be confirmed: any change of the form is shown first.
        shown = fingerprint(options)
        is_confirmed = request.POST.get("confirm") == shown
        try:
            plan = import_sales(**options, dry_run=not is_confirmed, permits=request.user.has_perm)
        except BadFile as refusal:
            context["faults"] = refusal.lines
        except SaleBusy as busy:
            context["faults"] = [str(busy)]
        else:
            if is_confirmed:
                return _done(request, plan)
            context |= {"plan": plan, "steps": plan.steps[:MAX_SHOWN], "shown": shown}
        if len(options["content"]) <= MAX_BYTES:
            context |= {
                "name": options["name"],
                "content": base64.b64encode(options["content"]).decode(),
            }
    return admin_page(request, "import.html", context)


@may_import
def template(request: HttpRequest) -> StreamingHttpResponse:
    return download("sales.csv", sales_csv(Sale.objects.none()))


def _done(request: HttpRequest, plan: Plan) -> HttpResponse:
    saved = [step.revision.sale for step in plan.steps if step.action in ("create", "update")]
    log_actions(request.user, saved, _("Imported."))
    changed = [step.campaign for step in plan.campaigns if step.action != "unchanged"]
    log_actions(request.user, changed, _("Imported."))
    messages.success(request, plan.summary())
    for warning in plan.warnings:
        messages.warning(request, warning)
    return redirect("admin:inventory_sale_changelist")


@admin.action(description=_("Export as CSV"))
def export(listing: admin.ModelAdmin, request: HttpRequest, rows: Any) -> StreamingHttpResponse:
    if rows.model is Sale:
        return download("sales.csv", sales_csv(rows))
    return download("orders.csv", orders_csv(rows.prefetch_related(None)))


SALE_PAGES = [
    ExtraPage("import/", upload, "sale_import", _("Import sales"), _PERMISSIONS),
    ExtraPage("import/template", template, "sale_template"),
]
SALE_ACTIONS = ORDER_ACTIONS = [(export, ())]  # Whoever may see a list may export it.
