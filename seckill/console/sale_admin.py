"""Shows goods and sales in the admin.

Every save, deletion and publication goes through a service in `inventory`, which also tells Redis.
The console, the report and the import are further pages under a sale's address.
"""

from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.actions import delete_selected
from django.db import models
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import path, reverse
from django.utils.translation import gettext_lazy as _

from inventory.common.ids import parse_id
from inventory.common.money import with_currency
from inventory.locks import locked_sale, locked_sales
from inventory.models import MAX_VARIANTS, Goods, Sale, Variant
from seckill.console import together, views
from seckill.console.base import Extensible, ServiceAdmin, report_counts
from seckill.console.figures import state_in_words
from seckill.console.filters import CampaignFilter, SaleStateFilter
from seckill.console.forms import (
    SUGGESTED_MAX_HOLDS,
    SaleForm,
    VariantForm,
    VariantRows,
)
from seckill.console.history import log_actions
from seckill.console.links import anchor
from seckill.console.questions import (
    Unconfirmed,
    ask_to_publish,
    publish_if_confirmed,
    require_confirmation,
)
from seckill.console.refusals import REFUSALS, in_plain_words
from seckill.console.search import typed_sale_id
from seckill.console.times import LocalTimeField
from seckill.operating import sales
from seckill.operating.sales import GOODS_FIELDS, delete_goods, save_goods
from seckill.operating.validation import revised


@admin.register(Goods)
class GoodsAdmin(ServiceAdmin):
    fields = GOODS_FIELDS
    list_display = ("name", "number")
    ordering = ["-pk"]
    search_fields = ("name",)

    @admin.display(description="ID", ordering="pk")
    def number(self, goods: Goods) -> int:
        return goods.pk

    def save_model(self, request: HttpRequest, obj: Goods, form: Any, change: bool) -> None:
        save_goods(goods=obj, values=form.cleaned_data)

    def delete_model(self, request: HttpRequest, obj: Goods) -> None:
        delete_goods(goods=obj)


class VariantInline(admin.TabularInline):
    model, form, formset = Variant, VariantForm, VariantRows
    fields = ("position", *Variant.FIELDS)
    readonly_fields = ("money",)
    extra, min_num, max_num = 0, 1, MAX_VARIANTS
    verbose_name, verbose_name_plural = _("Variant"), _("Variants")

    def get_queryset(self, request: HttpRequest) -> Any:
        return Variant.objects.select_related("sale")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        """Django would show a viewer every price with four decimals."""
        may_edit = self.has_change_permission(request, obj)
        return self.fields if may_edit else ("sku", "name", "money", "stock")

    @admin.display(description=_("price"))
    def money(self, variant: Variant) -> str:
        return with_currency(variant.price, variant.sale.currency)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("inventory.change_sale" if obj else "inventory.add_sale")

    has_add_permission = has_change_permission

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_change_permission(request, obj) and (not obj or obj.draft)


@admin.register(Sale)
class SaleAdmin(Extensible, ServiceAdmin):
    actions = ("publish", "pause", "resume", "postpone", "delete_selected")
    form = SaleForm
    fields = SaleForm.Meta.fields
    inlines = [VariantInline]
    formfield_overrides = {models.DateTimeField: {"form_class": LocalTimeField}}
    list_display = (
        "__str__",
        "console",
        "state",
        "stock",
        "sold",
        "money",
        "starts_at",
        "slot_count",
        "campaign_name",
    )
    list_filter = (SaleStateFilter, CampaignFilter)
    list_select_related = ("goods", "campaign")
    ordering = ["-pk"]
    search_fields = ("title", "goods__name", "external_id", "variants__sku")
    search_help_text = _("A name, a SKU, an external ID, a sale's number or its link.")

    def get_queryset(self, request: HttpRequest) -> Any:
        return Sale.objects.real()

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        may_watch = request.user.has_perm("inventory.view_sale")
        return [name for name in self.list_display if may_watch or name != "console"]

    def get_fields(self, request: HttpRequest, obj: Sale | None = None) -> Any:
        """A viewer who may not follow Django's link to the goods or the campaign sees a name."""
        if not obj or self.has_change_permission(request):
            return self.fields
        replaced = {"list_price": "list_money", "slots": "slots_table"}
        for name in ("goods", "campaign"):
            if not request.user.has_perm(f"inventory.view_{name}"):
                replaced[name] = f"{name}_name"
        return [replaced.get(name, name) for name in self.fields]

    @admin.display(description=_("list price"))
    def list_money(self, sale: Sale) -> str:
        return "-" if sale.list_price is None else with_currency(sale.list_price, sale.currency)

    @admin.display(description=_("goods"))
    def goods_name(self, sale: Sale) -> str:
        return sale.goods.name

    @admin.display(description=_("campaign"), ordering="campaign")
    def campaign_name(self, sale: Sale) -> str:
        return sale.campaign.name if sale.campaign else "-"

    @admin.display(description=_("slots"))
    def slot_count(self, sale: Sale) -> int | None:
        return len(sale.slots) or None

    @admin.display(description=_("slots"))
    def slots_table(self, sale: Sale) -> str:
        return render_to_string("seckill/slots_table.html", {"sale": sale}) if sale.slots else "-"

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        named, _repeats = super().get_search_results(request, queryset, search_term)
        found = models.Q(pk__in=named.values("pk")) | models.Q(pk=typed_sale_id(search_term))
        return queryset.filter(found), False

    @admin.display(description=_("Console"))
    def console(self, sale: Sale) -> str:
        view, label = ("preview", _("Preview")) if sale.draft else ("console", _("Watch live"))
        return anchor(reverse(f"admin:sale_{view}", args=[sale.pk]), label)

    @admin.display(description=_("state"))
    def state(self, sale: Sale) -> Any:
        return state_in_words(sale, sale.unsold)

    @admin.display(description=_("price"), ordering="price")
    def money(self, sale: Sale) -> str:
        return sale.shown_price

    @admin.action(description=_("Publish"), permissions=["change"])
    def publish(self, request: HttpRequest, queryset: Any) -> HttpResponse | None:
        selected = queryset.count()
        try:
            published = publish_if_confirmed(queryset, request.POST.get("confirm", ""))
        except Unconfirmed as question:
            return ask_to_publish(request, question, back=request.get_full_path())
        except REFUSALS as refusal:
            messages.error(request, in_plain_words(refusal))
            return None
        log_actions(request.user, published, _("Published."))
        report_counts(
            request,
            done=(_("Published: %d"), len(published)),
            skipped=(_("Skipped, because they are not drafts: %d"), selected - len(published)),
        )
        return None

    @admin.action(description=_("Pause"), permissions=["change"])
    def pause(self, request: HttpRequest, queryset: Any) -> None:
        together.set_paused(request, queryset, paused=True)

    @admin.action(description=_("Resume"), permissions=["change"])
    def resume(self, request: HttpRequest, queryset: Any) -> None:
        together.set_paused(request, queryset, paused=False)

    @admin.action(description=_("Postpone…"), permissions=["change"])
    def postpone(self, request: HttpRequest, queryset: Any) -> HttpResponse:
        """It moves the sales that it asked about, though a filter by state may now find others."""
        if asked_about := request.POST.get("sales"):
            queryset = Sale.objects.real().filter(pk__in=map(parse_id, asked_about.split()))
        return together.postpone(request, queryset, back=request.get_full_path())

    @admin.action(description=_("Delete drafts…"), permissions=["delete"])
    def delete_selected(self, request: HttpRequest, queryset: Any) -> HttpResponse | None:
        """Django's action of this name asks first. It is given only the drafts."""
        if skipped := queryset.filter(draft=False).count():
            messages.warning(request, _("Skipped, because they are not drafts: %d") % skipped)
        if not (drafts := queryset.filter(draft=True)):
            return None
        try:
            with locked_sales(drafts):
                return delete_selected(self, request, drafts)
        except REFUSALS as refusal:
            messages.error(request, in_plain_words(refusal))
            return None

    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        for sale in queryset:
            self.delete_model(request, sale)

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """Refuses `?seed__startswith=`, which would spell out a draw's seed."""
        return not lookup.startswith("seed") and super().lookup_allowed(lookup, value, request)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        # Django would hand a date from the query string to a widget that needs two.
        campaign = parse_id(request.GET.get("campaign", ""))
        return {"draft": True, "campaign": campaign, "max_holds_per_buyer": SUGGESTED_MAX_HOLDS}

    def get_urls(self) -> list[Any]:
        protect = self.admin_site.admin_view
        return [
            path("<int:sale_id>/report/", protect(views.report), name="sale_report"),
            path("<int:sale_id>/preflight/", protect(views.readiness), name="sale_preflight"),
            path("<int:sale_id>/preview/", protect(views.preview), name="sale_preview"),
            path("<int:sale_id>/console/", protect(views.console), name="sale_console"),
            path("<int:sale_id>/console/live", protect(views.live), name="sale_live"),
            path("<int:sale_id>/console/<slug:action>", protect(views.act), name="sale_act"),
            *super().get_urls(),
        ]

    def locked(self, row: Sale) -> Any:
        return locked_sale(row.pk)

    def values_of(self, row: Sale, fields: dict[str, Any]) -> dict[str, Any]:
        """A published sale's stock is not the form's, so a restock makes no form stale."""
        values, listed = super().values_of(row, fields), list(row.variants.all())
        values["variants"] = [{"sku": each.sku, "name": each.name} for each in listed]
        for name in ("price", "stock") if row.draft else ("price",):
            values[name] = [{"sku": each.sku, name: getattr(each, name)} for each in listed]
        return values

    def save_model(self, request: HttpRequest, obj: Sale, form: Any, change: bool) -> None:
        """A sale is saved together with its variants, by `save_related`."""

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        values = form.cleaned_data | {"variants": formsets[0].listed()}
        if values.get("draft") is False:  # An edited form has only the values that differ.
            before = Sale.objects.get(pk=form.instance.pk) if change else None
            require_confirmation([revised(before, values).sale], request.POST.get("confirm", ""))
        if change:
            form.instance = sales.update_sale(sale_id=form.instance.pk, values=values)
        else:
            form.instance.pk = sales.create_sale(values=values).pk

    def response_post_save_add(self, request: HttpRequest, obj: Sale) -> Any:
        if not request.user.has_perm("inventory.view_sale"):
            return super().response_post_save_add(request, obj)
        return redirect("admin:sale_console", obj.pk)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Lists only the sales. Django would list every order, and ask to delete the ledger."""
        protected = [_("Orders") for sale in objs if sale.orders.exists()]
        protected += [_("entries") for sale in objs if sale.entries.exists()]
        return [str(sale) for sale in objs], {}, set(), protected

    def delete_model(self, request: HttpRequest, obj: Sale) -> None:
        sales.delete_sale(sale_id=obj.pk)
