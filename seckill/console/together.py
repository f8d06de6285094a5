"""Pauses, resumes and postpones many sales together: the selected rows, or a whole campaign.

PostgreSQL keeps each form's key, so one that is sent twice acts once, even while Redis is down.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from inventory.idempotency import fingerprint
from inventory.locks import bounded_transaction
from inventory.models import Campaign, Sale, Sales
from seckill.console.base import form_key
from seckill.console.durations import read_seconds
from seckill.console.editing import TWIN_WAIT_MS
from seckill.console.history import POSTPONED, log_action, log_actions
from seckill.console.questions import question_page
from seckill.console.refusals import REFUSALS, add_refusal, in_plain_words
from seckill.operating import sales, used_keys

MAX_NAMES_LENGTH = 2000


class PostponementForm(forms.Form):
    by = forms.CharField(
        label=_("Postpone by"),
        max_length=100,
        help_text=_("Such as 30 min, 1 h 30 min or 2 days."),
        widget=forms.TextInput({"autofocus": True}),
    )

    def clean_by(self) -> int:
        seconds = read_seconds(self.cleaned_data["by"])
        if not 1 <= seconds <= sales.MAX_POSTPONEMENT_S:
            raise ValidationError(_("A postponement lasts from 1 second to 366 days."))
        return seconds


def set_paused(
    request: HttpRequest, chosen: Sales, *, paused: bool, campaign: Campaign | None = None
) -> None:
    entry, told = (_("Paused."), _("Paused: %d")) if paused else (_("Resumed."), _("Resumed: %d"))
    try:
        _once(request, partial(sales.pause_sales, paused=paused), chosen, campaign, told, entry)
    except REFUSALS as refusal:
        messages.error(request, in_plain_words(refusal))


def postpone(
    request: HttpRequest, chosen: Sales, *, back: str, campaign: Campaign | None = None
) -> HttpResponse:
    """Asks for the amount, and then moves the sales."""
    form = PostponementForm(request.POST if "by" in request.POST else None)
    if form.is_valid():
        seconds = form.cleaned_data["by"]
        move = partial(sales.postpone_sales, seconds=seconds)
        try:
            _once(request, move, chosen, campaign, _("Postponed: %d"), POSTPONED, seconds=seconds)
            return redirect(back)
        except REFUSALS as refusal:
            add_refusal(form, refusal)
    sale_ids = list(chosen.values_list("pk", flat=True))
    about = _(
        "Sales: %d. Their starts, ends, slots and draws move together, so a sale that is open "
        "may close until its new start. Those that have ended are left alone."
    )
    context = {"title": _("Postpone"), "about": about % len(sale_ids), "form": form, "back": back}
    return question_page(request, context, sales=" ".join(map(str, sale_ids)))


def _once(
    request: HttpRequest,
    change: Callable[..., list[Sale]],
    chosen: Sales,
    campaign: Campaign | None,
    told: Any,
    entry: Any,
    **values: object,
) -> None:
    """`told` is the message, with a blank for the count. `entry` goes into the History."""
    key = form_key(request, request.path, str(entry))
    typed = fingerprint(values, request.POST.getlist("_selected_action"))
    with bounded_transaction(TWIN_WAIT_MS):
        if used_keys.is_repeat(key, typed):
            messages.warning(request, _("This had already been done, so it was not done again."))
            return
        # The sales are read first, since a filter by state no longer finds those that changed.
        before = list(chosen.select_related("goods").order_by("pk"))
        changed = change(sales=Sale.objects.filter(pk__in=[sale.pk for sale in before]))
        used_keys.keep(key, typed)
        log_actions(request.user, changed, entry, **values)
        if campaign and changed:
            log_action(request.user, campaign, entry, **values)
    messages.add_message(
        request, messages.SUCCESS if changed else messages.WARNING, told % len(changed)
    )
    if ended := sorted(set(before).difference(changed), key=lambda sale: sale.pk):
        names = Truncator(", ".join(map(str, ended))).chars(MAX_NAMES_LENGTH)
        text = _("Left alone, because they have ended: %(count)d (%(names)s)")
        messages.warning(request, text % {"count": len(ended), "names": names})
