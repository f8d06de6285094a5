"""The admin lists the blocks, and has a page that blocks many.

That page acts only on a list that it has shown. A block is added or deleted, never edited.
"""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.decorators import permission_required
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from inventory.idempotency import fingerprint
from inventory.models import MAX_BUYER_LENGTH, Block
from seckill.console.base import ExtraPage, ServiceAdmin, admin_page
from seckill.console.refusals import REFUSALS, add_refusal
from seckill.features.blocking import blocking
from seckill.features.blocking.blocking import PERMISSIONS, block_buyer

_TITLE = _("Block buyers")


class BlockingForm(forms.Form):
    buyers = forms.CharField(
        label=_("Buyers"),
        widget=forms.Textarea,
        help_text=_("One on each line, or with commas between them. Capital letters count."),
    )
    reason = forms.CharField(label=_("Reason"), max_length=200)

    def clean_buyers(self) -> list[str]:
        buyers = blocking.names_in(self.cleaned_data["buyers"])
        if too_long := [each for each in buyers if len(each) > MAX_BUYER_LENGTH or "\t" in each]:
            raise ValidationError(_("This line is not one buyer: %s") % too_long[0][:80])
        return buyers


@permission_required(PERMISSIONS, raise_exception=True)
def blocking_page(request: HttpRequest) -> HttpResponse:
    form = BlockingForm(request.POST if request.method == "POST" else None)
    context: dict[str, Any] = {"title": _TITLE, "form": form}
    if form.is_valid():
        buyers, reason = form.cleaned_data["buyers"], form.cleaned_data["reason"]
        try:
            if request.POST.get("confirm") == fingerprint(buyers):
                cases = blocking.block_and_cancel(request.user, buyers, reason=reason)
                context |= {"cases": cases, "is_done": True}
            else:
                context |= {"cases": blocking.look_up(buyers), "fingerprint": fingerprint(buyers)}
        except REFUSALS as refusal:
            add_refusal(form, refusal)
    return admin_page(request, "block.html", context)


@admin.action(description=_("Block their buyers…"))
def block(listing: admin.ModelAdmin, request: HttpRequest, orders: Any) -> HttpResponse:
    """One more than may be blocked is enough for the form to refuse the list."""
    buyers = (
        orders.prefetch_related(None).order_by("buyer").values_list("buyer", flat=True).distinct()
    )
    form = BlockingForm(initial={"buyers": "\n".join(buyers[: blocking.MAX_BUYERS + 1])})
    return admin_page(request, "block.html", {"title": _TITLE, "form": form})


class BlockForm(forms.ModelForm):
    def clean_buyer(self) -> str:
        if len(blocking.names_in(buyer := self.cleaned_data["buyer"])) != 1:
            raise ValidationError(_("This is not one buyer. For several, use Block buyers."))
        return buyer


@admin.register(Block)
class BlockAdmin(ServiceAdmin):
    form = BlockForm
    actions = ()  # An empty tuple leaves only Django's own action, which deletes.
    fields = ("buyer", "reason")
    list_display = ("buyer", "reason", "created_at")
    ordering = ["-pk"]
    search_fields = ("buyer", "reason")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Block, form: Any, change: bool) -> None:
        obj.pk = block_buyer(**form.cleaned_data).pk


ORDER_PAGES = [ExtraPage("block/", blocking_page, "order_block", _TITLE, PERMISSIONS)]
ORDER_ACTIONS = [(block, PERMISSIONS)]
