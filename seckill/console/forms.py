"""Defines a sale's forms, and the fields that read times and prices as operators type them.

A form only reads text into values. The rules of a sale are in `operating.validation`, and the
service that saves the form applies them.
"""

import math
from datetime import datetime
from decimal import Decimal
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.admin.widgets import AdminSplitDateTime
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from inventory.common.money import decimals_of, format_amount
from inventory.common.spelling import read_number, read_time
from inventory.models import MAX_STOCK, Sale, Variant, clean_currency
from inventory.presale import read_requirement, write_requirement
from seckill.operating import validation

SUGGESTED_MAX_HOLDS = 3
_IN_THE_ROWS = ("variants", "price", "stock")  # A sale's price and stock follow from its variants.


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


class SaleForm(forms.ModelForm):
    required_claim = forms.CharField(
        label=_("Required claim"),
        required=False,
        help_text=_("For a presale: what a buyer's token must say, as in tier = gold."),
    )

    class Meta:
        model = Sale
        fields = tuple(name for name in validation.SETTINGS if name not in (*_IN_THE_ROWS, "slots"))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["required_claim"] = write_requirement(self.instance.required_claim)

    def clean_currency(self) -> str:
        return clean_currency(self.cleaned_data["currency"])

    def clean_required_claim(self) -> dict[str, str] | None:
        text = self.cleaned_data["required_claim"]
        return read_requirement(text) if text else None


class VariantForm(forms.ModelForm):
    position = forms.IntegerField(label=_("position"), required=False, min_value=1, max_value=9999)
    price = forms.CharField(label=_("price"))

    class Meta:
        model = Variant
        fields = Variant.FIELDS

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            sale = self.instance.sale  # This is the stored sale. The formset's own has the edits.
            price = format_amount(self.instance.price, sale.currency)
            self.initial.update(position=self.instance.position + 1, price=price)
            self.fields["stock"].disabled = not sale.draft

    def clean_price(self) -> Decimal:
        """A price that was only shown is not read, since a stored 9.900 may have two readings."""
        if "price" not in self.changed_data:
            return self.instance.price
        # The currency decides whether a price such as 1.200 has one reading.
        currency = self.data.get("currency", "").strip().upper()
        return read_number(self.cleaned_data["price"], decimals=decimals_of(currency))


class VariantRows(forms.BaseInlineFormSet):
    """Reads the variants as one list, since the service saves them with their sale."""

    def initial_form_count(self) -> int:
        """A colleague may have removed a variant. Django would then leave a typed row out."""
        return min(super().initial_form_count(), len(self.get_queryset()))

    def add_fields(self, form: Any, index: int | None) -> None:
        """The service knows a variant by its SKU. So a row whose ID is gone is simply a new one."""
        super().add_fields(form, index)
        form.fields["id"] = forms.IntegerField(
            initial=form.instance.pk, required=False, widget=forms.HiddenInput
        )

    def clean(self) -> None:
        if not any(self.errors) and not self.listed():
            raise ValidationError(_("Keep at least one variant. Its SKU and name may be empty."))

    def listed(self) -> list[dict[str, Any]]:
        filled = (form.cleaned_data for form in self if form.instance.pk or form.has_changed())
        kept = [row for row in filled if not row.get("DELETE")]
        kept.sort(key=lambda row: (row["position"] or math.inf, bool(row["id"])))
        return [{name: row[name] for name in Variant.FIELDS} for row in kept]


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
