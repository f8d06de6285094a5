"""Saves the admin's forms safely when people click twice or work side by side.

A form that is sent twice acts once. A page carries the values that its row had when it was opened,
and is refused if the row has changed since. After any refusal, the form is shown again with the
cause, and with everything that was typed.
"""

import contextlib
import copy
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.admin.utils import unquote
from django.core import signing
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from inventory.common.ids import parse_id
from inventory.idempotency import fingerprint
from inventory.locks import bounded_transaction, take_named_lock
from seckill.console.history import as_stored, differences, differences_in_words
from seckill.console.refusals import REFUSALS, add_refusal

TWIN_WAIT_MS = 8000  # The second of two clicks waits this long for the first to be saved.
_SIGNER = signing.Signer(salt="seckill.forms.opened")


class CarefulAdmin(admin.ModelAdmin):
    def values_of(self, row: Any, fields: dict[str, forms.Field]) -> dict[str, Any]:
        """Returns what a form can edit. A user's disabled field is the hash of their password."""
        values = {name: getattr(row, name) for name, field in fields.items() if not field.disabled}
        return {
            name: list(each.all()) if hasattr(each, "all") else each
            for name, each in values.items()
        }

    def get_form(self, request: HttpRequest, obj: Any = None, *args: Any, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, *args, **kwargs)
        if obj:
            form = type(form.__name__, (ChangeForm, form), {"values_of": self.values_of})
        if refusal := getattr(request, "refusal", None):
            form = type(form.__name__, (_Refused, form), {"refusal": refusal})
        return form

    def changeform_view(
        self,
        request: Any,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> HttpResponse:
        last_entry = LogEntry.objects.aggregate(pk=Max("pk", default=0))["pk"]
        context = {**(extra_context or {}), "last_entry": last_entry}
        view = partial(super().changeform_view, request, object_id, form_url, context)
        if request.method != "POST":
            return view()
        # Django checks the permission too, but only after a lock was taken or a twin answered.
        if not (self.has_change_permission if object_id else self.has_add_permission)(request):
            raise PermissionDenied
        row = self.get_object(request, unquote(object_id)) if object_id else None
        try:
            with self.locked(row) if row else bounded_transaction(TWIN_WAIT_MS):
                if saved := self._saved_by_a_twin(request):
                    respond = self.response_change if object_id else self.response_add
                    return respond(request, saved)
                return view()
        except REFUSALS as refusal:
            request.refusal = refusal  # With it, `get_form` makes a form that is not valid.
            return view()

    @contextlib.contextmanager
    def locked(self, row: Any) -> Iterator[None]:
        with bounded_transaction(TWIN_WAIT_MS):
            self.model.objects.filter(pk=row.pk).select_for_update(no_key=True).first()
            yield

    def construct_change_message(
        self, request: Any, form: Any, formsets: Any, add: bool = False
    ) -> Any:
        if add:
            return [{"added": {}, "sending": _sending_of(request)}]
        if not isinstance(form, ChangeForm):
            return super().construct_change_message(request, form, formsets, add)
        changes = differences(form.values_before, self.values_of(form.instance, form.base_fields))
        return [{"set": changes, "sending": _sending_of(request)}]

    def _saved_by_a_twin(self, request: HttpRequest) -> Any:
        """Returns the row, if this very form has been saved before.

        A page names the History's last entry, so that only the later ones need be searched.
        """
        if not (sending := _sending_of(request)):
            return None
        take_named_lock(sending)
        later = LogEntry.objects.filter(pk__gt=parse_id(request.POST.get("last_entry", "")) or 0)
        twin = later.filter(user=request.user.pk, change_message__contains=sending).first()
        return twin and self.get_object(request, str(twin.object_id))


class ChangeForm(forms.ModelForm):
    values_of: Callable[..., dict[str, Any]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.values_before = self.values_of(kwargs["instance"], self.base_fields)
        super().__init__(*args, **kwargs)
        # Django writes the edits into the instance. After an error, the page must still be laid out
        # by the stored row: a draft that was to be published can still lose a variant.
        self.instance = copy.copy(self.instance)
        for name, field in self.fields.items():
            text = self.initial.get(name)
            if isinstance(field.widget, forms.TextInput) and isinstance(text, str):
                # A browser would drop the line breaks, and the field would seem to be edited.
                self.initial[name] = " ".join(text.splitlines())

    def full_clean(self) -> None:
        """Checks and saves only the edited fields. A time that was merely shown may be rounded."""
        every_field = self.fields
        edited = {bound.name for bound in self if self.is_bound and _is_edited(bound)}
        self.fields = {name: field for name, field in every_field.items() if name in edited}
        super().full_clean()
        self.fields = every_field
        if "opened" in self.data:  # A script's request carries no values, and is never stale.
            self._refuse_if_stale(self.data["opened"])

    def opened(self) -> str:
        """Returns the values that the page carries."""
        return _SIGNER.sign_object(as_stored(self.values_before), compress=True)

    def _refuse_if_stale(self, opened: str) -> None:
        try:
            changes = differences(_SIGNER.unsign_object(opened), self.values_before)
        except signing.BadSignature:
            self.add_error(None, _("This form is too old. Check it, then save again."))
            return
        if changes:
            advice = _(
                "Nothing was saved, because someone made the changes below while this form was "
                "open. It still has what you typed. Make their changes in it too, or saving again "
                "will undo them."
            )
            lines = differences_in_words(type(self.instance), changes)
            self.add_error(None, ValidationError([advice, *lines]))


class _Refused:
    """Makes a form show a service's refusal among its errors."""

    refusal: Exception

    def full_clean(self: Any) -> None:
        super().full_clean()  # type: ignore[misc]
        add_refusal(self, self.refusal)


def _is_edited(bound: forms.BoundField) -> bool:
    shown = bound.field.prepare_value(bound.initial)
    return not bound.field.disabled and _comparable(bound.data) != _comparable(shown)


def _comparable(value: Any) -> Any:
    """Puts a widget's value into a form that survives the trip to a browser and back."""
    if isinstance(value, list):
        return list(map(_comparable, value))
    return re.sub(r"\r\n?", "\n", "" if value is None else str(value))


def _sending_of(request: HttpRequest) -> str:
    """Names one showing of a form and what was put into it. Each showing has its own token."""
    if "csrfmiddlewaretoken" not in request.POST:
        return ""
    typed = {name: request.POST.getlist(name) for name in request.POST if not name.startswith("_")}
    files = [list(file.chunks()) for _name, sent in request.FILES.lists() for file in sent]
    return salted_hmac("seckill.forms", fingerprint(request.path, typed, *files)).hexdigest()
