"""Defines a sale's forms, and the fields that read times and variants as operators type them.

A form only reads text into values. The rules of a sale are in `inventory.validation`, and the
service that saves the form applies them.
"""

import csv
import io
from datetime import datetime
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.admin.widgets import AdminSplitDateTime
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from inventory import validation, variants
from inventory.common.money import trimmed
from inventory.common.spelling import read_time
from inventory.models import MAX_STOCK, Sale, clean_currency, sku_key
from inventory.presale import read_requirement, write_requirement
from seckill.spreadsheets.cells import read_cell

SUGGESTED_MAX_HOLDS = 3


class LocalTimeField(forms.SplitDateTimeField):
    """Reads a date and a time in SECKILL_TIME_ZONE."""

    def __init__(self, **kwargs: Any) -> None:
        kwargs.update(widget=AdminSplitDateTime, help_text=settings.TIME_ZONE)
        super().__init__(**kwargs)

    def prepare_value(self, value: Any) -> Any:
        """A time is written the same in every language. Chinese formats would drop the seconds."""
        if isinstance(value, datetime):
            return f"{timezone.localtime(value):%Y-%m-%d %H:%M:%S}".split()
        return value or ["", ""]

    def clean(self, value: Any) -> Any:
        if not (self.required or any(each and each.strip() for each in value)):
            return None
        if not all(value):
            raise ValidationError(self.error_messages["required"])
        return read_time(" ".join(value))


class VariantsField(forms.CharField):
    """Reads one variant from each line, as typed or as pasted from a spreadsheet."""

    widget = forms.Textarea(
        attrs={"rows": 6, "cols": 60, "placeholder": "SHOE-42, EU 42, 199.00, 10"}
    )

    currency = ""  # The form sets the currency, which decides whether 1.200 has one reading.

    def clean(self, value: Any) -> Any:
        listed = []
        for number, line in enumerate(filter(str.strip, super().clean(value).splitlines()), 1):
            try:
                pairs = zip(variants.FIELDS, _cells_of(line), strict=True)
                listed.append(self._read(dict(pairs)))
            except ValidationError as error:
                facts = {"number": number, "cause": " ".join(error.messages)}
                raise ValidationError(_("Line %(number)d: %(cause)s") % facts) from error
            except (csv.Error, ValueError) as error:
                message = _("Line %d must be: SKU, name, price, stock.")
                raise ValidationError(message % number) from error
        return listed or None

    def _read(self, cells: dict[str, str]) -> dict[str, object]:
        return {name: read_cell(name, cell, currency=self.currency) for name, cell in cells.items()}

    @staticmethod
    def sku_of(line: str) -> str:
        """A line that cannot be read stands for itself, until `clean` refuses it."""
        try:
            return sku_key(_cells_of(line)[0])
        except (csv.Error, IndexError):
            return line

    @staticmethod
    def text_for(sale: Sale) -> str:
        text = io.StringIO()
        listed = list(sale.variants.all())
        if any(variant.sku or variant.name for variant in listed):
            writer = csv.writer(text, lineterminator="\n")
            for variant in listed:
                cells = variants.describe(variant) | {"price": trimmed(variant.price)}
                writer.writerow(cells.values())
        return text.getvalue()


def _cells_of(line: str) -> list[str]:
    delimiter = next((mark for mark in "\t,，" if mark in line), ",")
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


class SaleForm(forms.ModelForm):
    variants = VariantsField(
        label=_("Variants"),
        required=False,
        help_text=_("In place of price and stock. On each line: SKU, name, price, stock."),
    )
    required_claim = forms.CharField(
        label=_("Required claim"),
        required=False,
        help_text=_("For a presale: what a buyer's token must say, as in tier = gold."),
    )

    class Meta:
        model = Sale
        fields = validation.SETTINGS

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self.fields.keys() & {"price", "stock", "late_payment", "offer_window_seconds"}:
            self.fields[name].required = False
        if isinstance(lines := self.fields.get("variants"), VariantsField):
            lines.currency = self.data.get("currency", self.instance.currency).strip().upper()
        if self.instance.pk:
            self.initial["variants"] = VariantsField.text_for(self.instance)
            self.initial["required_claim"] = write_requirement(self.instance.required_claim)

    def clean_currency(self) -> str:
        return clean_currency(self.cleaned_data["currency"])

    def clean_variants(self) -> Any:
        if self.initial.get("variants") and not self.cleaned_data["variants"]:
            raise ValidationError(_("Keep at least one line. Its SKU and name may be empty."))
        return self.cleaned_data["variants"]

    def clean_late_payment(self) -> str:
        return self.cleaned_data["late_payment"] or self.instance.late_payment

    def clean_offer_window_seconds(self) -> int:
        seconds = self.cleaned_data["offer_window_seconds"]
        if seconds is None and "offer_window_seconds" in self.data:  # A script may leave it out.
            raise ValidationError(self.fields["offer_window_seconds"].error_messages["required"])
        return self.instance.offer_window_seconds if seconds is None else seconds

    def clean_required_claim(self) -> dict[str, str] | None:
        text = self.cleaned_data["required_claim"]
        return read_requirement(text) if text else None

    def clean(self) -> None:
        """An empty price or stock follows from the variants, so it needs some to be listed."""
        for name in self.cleaned_data.keys() & {"price", "stock"}:
            if self.cleaned_data[name] is None:
                del self.cleaned_data[name]
                if not self.data.get("variants", "").strip():
                    self.add_error(name, self.fields[name].error_messages["required"])


class StockForm(forms.Form):
    sku = forms.ChoiceField(label=_("Variant"))
    delta = forms.IntegerField(label=_("Units"), min_value=-MAX_STOCK, max_value=MAX_STOCK)
    reason = forms.CharField(label=_("Reason"), max_length=200)

    def __init__(self, sale: Sale, data: Any = None, initial: Any = None) -> None:
        super().__init__(data, initial=initial)
        choices = [(variant.sku, str(variant)) for variant in sale.variants.all()]
        # A SKU that was sent is always checked, since a colleague may have removed its variant.
        if len(choices) > 1 or self.data.get("sku"):
            self.fields["sku"].choices = [("", ""), *choices]  # type: ignore[attr-defined]
        else:
            del self.fields["sku"]
