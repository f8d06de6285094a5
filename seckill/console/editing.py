"""What every form of the admin promises: it saves only what was edited, and adds only once."""

import contextlib
from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.models import ADDITION, LogEntry
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac

from inventory.common.idempotency import fingerprint
from inventory.locks import bounded_transaction
from inventory.variants import describe
from seckill.console.history import changes_message

TWIN_WAIT_MS = 8000  # For the first of two clicks to be saved.


class EditedOnly(forms.ModelForm):
    """Carries what it showed. A field that comes back the same is neither checked nor saved."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A form that was opened before an upgrade has nothing but its fields.
        knows_what_it_showed = not self.is_bound or any("initial-" in name for name in self.data)
        for name, field in self.fields.items():
            field.show_hidden_initial = knows_what_it_showed and not field.disabled
            if isinstance(field.widget, forms.TextInput) and isinstance(
                self.initial.get(name), str
            ):
                self.initial[name] = " ".join(self.initial[name].splitlines())  # A browser would.

    def _clean_fields(self) -> None:
        self.stored = {name: self._stored_value(name) for name in self.changed_data}
        with self._edited_fields_only():
            super()._clean_fields()  # type: ignore[misc]

    def _post_clean(self) -> None:
        with self._edited_fields_only():
            super()._post_clean()  # type: ignore[misc]

    def _stored_value(self, name: str) -> Any:
        value = getattr(self.instance, name)
        if name == "variants":
            return list(map(describe, value.all()))
        return list(value.all()) if hasattr(value, "all") else value

    @contextlib.contextmanager
    def _edited_fields_only(self) -> Iterator[None]:
        every_field = self.fields
        self.fields = {name: every_field[name] for name in self.changed_data}
        try:
            yield
        finally:
            self.fields = every_field


class CarefulAdmin(admin.ModelAdmin):
    def get_form(self, request: HttpRequest, obj: Any = None, *args: Any, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, *args, **kwargs)
        return type(form.__name__, (EditedOnly, form), {}) if obj else form

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if object_id or not (sending := _sending_of(request)):
            return super().changeform_view(request, object_id, *args, **kwargs)
        with bounded_transaction(TWIN_WAIT_MS):
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [sending])
            own = LogEntry.objects.filter(user=request.user.pk, action_flag=ADDITION)
            twin = own.filter(change_message__contains=sending).first()
            if twin and (added := self.get_object(request, str(twin.object_id))):
                return self.response_add(request, added)
            return super().changeform_view(request, object_id, *args, **kwargs)

    def construct_change_message(
        self, request: HttpRequest, form: Any, formsets: Any, add: bool = False
    ) -> Any:
        if add:
            return [{"added": {}, "sending": _sending_of(request)}]
        if isinstance(form, EditedOnly):
            return changes_message(form.stored, form.cleaned_data)
        return super().construct_change_message(request, form, formsets, add)


def _sending_of(request: HttpRequest) -> str:
    """Names one showing of a form and what was typed into it. Each showing has its own token."""
    if "csrfmiddlewaretoken" not in request.POST:
        return ""
    typed = {name: request.POST.getlist(name) for name in request.POST if not name.startswith("_")}
    return salted_hmac("seckill.forms", fingerprint(request.path, typed)).hexdigest()
