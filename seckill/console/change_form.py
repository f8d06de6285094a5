"""Defines a change form that saves what was edited, and undoes nothing that a colleague did.

The page carries the values that it showed, in one hidden input. When the page comes back, each
field is merged with the row as it is now. After an error, the next page shows the merged values and
carries the stored ones. So an edit is still an edit on the next try, and a clash is refused once.
"""

import copy
import re
from typing import Any

from django import forms
from django.core import signing
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from inventory.variants import describe
from seckill.console.forms import VariantsField
from seckill.console.merging import Merged, merge_choices, merge_lines, merge_value

_SIGNER = signing.Signer(salt="seckill.forms.shown")


class _MergedField(forms.BoundField):
    """Checks a field, and shows it again, with its merged value in place of the typed one."""

    form: "ChangeForm"

    @property
    def data(self) -> Any:
        merged = self.form.merged.get(self.name)
        return merged.value if merged else super().data


class ChangeForm(forms.ModelForm):
    bound_field_class = _MergedField

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Django writes the edits into the instance. After an error, the page must still be laid out
        # by the stored row: a draft that was to be published keeps its field for the stock.
        self.instance = copy.copy(self.instance)
        self.merged: dict[str, Merged] = {}
        self.old_values: dict[str, Any] = {}  # The History shows the edited fields' old values.
        self._stored = {
            name: self._value_to_show(name)
            for name, field in self.fields.items()
            if not field.disabled  # A user's disabled field is the hash of their password.
        }

    @property
    def shown(self) -> str:
        """Signs the stored values, for the page's hidden input."""
        return _SIGNER.sign_object(self._stored, compress=True)

    def full_clean(self) -> None:
        """Checks only the edited fields, so that `cleaned_data` has nothing else to save."""
        if not self.is_bound:
            super().full_clean()
            return
        shown = self._read_shown()
        self.merged = {name: self._merge(name, shown or self._stored) for name in self._stored}
        edited = [
            name for name, merged in self.merged.items() if merged.value != self._stored[name]
        ]
        self.old_values = {name: self._old_value(name) for name in edited}
        every_field = self.fields
        self.fields = {name: every_field[name] for name in edited}
        super().full_clean()
        self.fields = every_field
        if shown is None:
            message = _("This form is too old to tell what you edited. Check it, then save again.")
            self.add_error(None, message)
        else:
            self._refuse_clashes(edited)
            self._refuse_edits_of_fixed_fields(shown)

    def _value_to_show(self, name: str) -> Any:
        field = self.fields[name]
        if isinstance(field.widget, forms.TextInput) and isinstance(self.initial.get(name), str):
            # A browser would drop the line breaks, and the field would seem to have been edited.
            self.initial[name] = " ".join(self.initial[name].splitlines())
        return _comparable(field.prepare_value(self[name].initial))

    def _read_shown(self) -> dict[str, Any] | None:
        """Returns the values that the page showed, or None if the secret key has changed.

        A script's request carries no such values, so the stored ones stand in for them.
        """
        try:
            return _SIGNER.unsign_object(self.data.get("shown", self.shown))
        except signing.BadSignature:
            return None

    def _merge(self, name: str, shown: dict[str, Any]) -> Merged:
        field, stored = self.fields[name], self._stored[name]
        if name not in shown:  # The field was read-only when the form opened.
            return Merged(stored, [])
        typed = _comparable(field.widget.value_from_datadict(self.data, self.files, name))
        if isinstance(field, forms.ModelMultipleChoiceField):
            return merge_choices(shown[name], typed, stored)
        if isinstance(field, VariantsField):
            return merge_lines(shown[name], typed, stored, key=field.sku_of)
        return merge_value(shown[name], typed, stored)

    def _old_value(self, name: str) -> Any:
        value = getattr(self.instance, name)
        if isinstance(self.fields[name], VariantsField):
            return list(map(describe, value.all()))
        return list(value.all()) if hasattr(value, "all") else value

    def _refuse_clashes(self, edited: list[str]) -> None:
        message = _(
            "While this form was open, someone changed this to “%(stored)s”. You entered "
            "“%(typed)s”. Save again to replace their value with the one below."
        )
        for name in edited:
            # The second of two clicks on Save finds its own value, though maybe spelled otherwise.
            if name in self.cleaned_data and self.cleaned_data[name] == self.old_values[name]:
                continue
            for clash in self.merged[name].clashes:
                stored, typed = (_in_words(self.fields[name], value) for value in clash)
                self.add_error(name, message % {"stored": stored, "typed": typed})

    def _refuse_edits_of_fixed_fields(self, shown: dict[str, Any]) -> None:
        """A field may have become read-only since, as a draft's stock does when it is published."""
        message = _("%(field)s can no longer be changed here, so “%(typed)s” cannot be saved.")
        for field in self.instance._meta.fields:
            if field.name in shown and field.name not in self.fields:
                typed = _comparable(self.data.get(field.name))
                if typed != shown[field.name]:
                    label = capfirst(field.verbose_name)
                    self.add_error(None, message % {"field": label, "typed": typed})


def _comparable(value: Any) -> Any:
    """Puts a widget's value into a form that survives the trip to a browser and back."""
    match value:
        case None:
            return ""
        case bool():
            return value
        case list():
            return [_comparable(each) for each in value]
    return re.sub(r"\r\n?", "\n", str(value))


def _in_words(field: forms.Field, value: Any) -> str:
    if isinstance(value, list):
        return " ".join(value)
    labels = {str(choice): label for choice, label in getattr(field, "choices", ())}
    return labels.get(value, value).strip() or _("(nothing)")
