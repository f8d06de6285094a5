"""Defines a sale's forms, which read times and prices as operators type them.

A form only reads text into values. The rules of a sale are in `operating.validation`, and the
service that saves the form applies them.
"""

import math
from decimal import Decimal
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from inventory.common.money import decimals_of, format_amount
from inventory.common.spelling import read_number, require_sign_of
from inventory.models import MAX_STOCK, Sale, Variant, clean_currency
from inventory.presale import read_requirement, write_requirement
from seckill.console.slot_rows import SlotsField
from seckill.console.times import LocalTimeField
from seckill.operating import validation

SUGGESTED_MAX_HOLDS = 3
_IN_THE_ROWS = ("variants", "price", "stock")  # A sale's price and stock follow from its variants.


class SaleForm(forms.ModelForm):
    starts_at = LocalTimeField(label=capfirst(_("starts at")), required=False)
    ends_at = LocalTimeField(label=capfirst(_("ends at")), required=False)
    slots = SlotsField(
        label=capfirst(_("slots")),
        required=False,
        help_text=_(
            "With slots, the sale is open only during them, and they set its start and its end. "
            "A slot's units may be empty. What it does not sell goes on in the next."
        ),
    )
    required_claim = forms.CharField(
        label=_("Required claim"),
        required=False,
        help_text=_("For a presale: what a buyer's token must say, as in tier = gold."),
    )

    class Meta:
        model = Sale
        fields = tuple(name for name in validation.SETTINGS if name not in _IN_THE_ROWS)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["required_claim"] = write_requirement(self.instance.required_claim)
            self.fields["slots"].stored = self.instance.slots  # type: ignore[attr-defined]

    def clean(self) -> None:
        """A sale needs either its two times or slots. Only the edited fields are at hand."""
        slots = self.cleaned_data.get("slots", self.instance.slots)
        span = {
            "starts_at": min((slot.starts_at for slot in slots), default=None),
            "ends_at": max((slot.ends_at for slot in slots), default=None),
        }
        for name in span.keys() & self.cleaned_data.keys():
            typed = self.cleaned_data[name]
            if slots or "slots" in self.errors:
                del self.cleaned_data[name]
                if slots and typed not in (None, span[name]):
                    self.add_error(name, _("The slots set this. Leave it empty, and change those."))
            elif not typed:
                self.add_error(name, self.fields[name].error_messages["required"])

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
        require_sign_of(currency, self.cleaned_data["price"])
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
