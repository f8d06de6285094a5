"""Carries out the action of a form on an order's page, once, and tells the operator the outcome.

Each function returns whether the form is dealt with. If it is not, it is shown again.
"""

from collections.abc import Callable
from functools import partial

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest
from django.utils.translation import gettext as _

from inventory.idempotency import fingerprint
from inventory.locks import locked_sale
from seckill.console.base import form_key
from seckill.console.order_forms import ConfirmedForm, Question, ReasonForm
from seckill.operating import used_keys

Action = Callable[..., bool]


def carry_out(request: HttpRequest, action: Action, form: ReasonForm) -> bool:
    if isinstance(form, ConfirmedForm):
        return _carry_out_if_confirmed(request, action, form)
    if not form.is_valid():
        return False
    work = partial(action, request.user, form.order, **form.cleaned_data)
    changed = used_keys.once(form_key(request), _typed(request, form), work)
    _report(request, form, changed=bool(changed))
    return True


def _carry_out_if_confirmed(request: HttpRequest, action: Action, form: ConfirmedForm) -> bool:
    """Acts if the operator has seen just what will happen. Otherwise, the form asks them."""
    key, typed, changed = form_key(request), _typed(request, form), False
    with transaction.atomic():
        if not used_keys.is_repeat(key, typed):
            with locked_sale(form.order.sale_id):
                form.order.refresh_from_db()
                state = form.state()
                is_confirmed = _is_confirmed(request, typed, state)
                if not form.is_valid():
                    return False
                consequences = list(form.consequences())
                if consequences and not is_confirmed:
                    form.question = Question(consequences, typed + state)
                    return False
                if consequences:
                    changed = action(request.user, form.order, **form.cleaned_data)
                    used_keys.keep(key, typed)
    _report(request, form, changed=changed)
    return True


def _is_confirmed(request: HttpRequest, typed: str, state: str) -> bool:
    """A confirmation holds only for the values and the order that it was shown with."""
    confirmed = request.POST.get("confirm", "")
    if confirmed and not confirmed.endswith(state):
        text = _("Nothing was done, since the order changed meanwhile. Check it again.")
        messages.error(request, text)
    elif confirmed and not confirmed.startswith(typed):
        messages.warning(request, _("Nothing is done yet, since you changed the form."))
    return confirmed == typed + state


def _typed(request: HttpRequest, form: ReasonForm) -> str:
    return fingerprint(request.path, [request.POST.get(name, "") for name in form.fields])


def _report(request: HttpRequest, form: ReasonForm, *, changed: bool) -> None:
    if warning := form.warning():
        messages.warning(request, warning)
    elif changed:
        messages.success(request, _("Done."))
    else:
        text = _("This had already been done, so nothing changed and no reason was added.")
        messages.warning(request, text)
