import unicodedata
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.admin.widgets import AdminSplitDateTime
from django.utils.translation import gettext_lazy as _

from inventory import validation
from inventory.models import MAX_STOCK, Sale

# Year first only: 01/02/2027 is two different days.
DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日")
TIME_FORMATS = ("%H:%M:%S", "%H:%M", "%I:%M %p", "%I:%M%p", "%I %p", "%I%p", "%H点%M分", "%H点")


class LocalTimeField(forms.SplitDateTimeField):
    """A date and a time in SECKILL_TIME_ZONE."""

    def __init__(self, **kwargs: Any) -> None:
        kwargs["widget"] = AdminSplitDateTime
        kwargs["help_text"] = settings.TIME_ZONE
        kwargs["error_messages"] = {
            "invalid_date": _("Write the date year first, as in 2027-01-31."),
            "invalid_time": _("Write the time as in 20:00 or 20:00:30."),
        }
        super().__init__(input_date_formats=DATE_FORMATS, input_time_formats=TIME_FORMATS, **kwargs)

    def clean(self, value: Any) -> Any:
        return super().clean([unicodedata.normalize("NFKC", part or "") for part in value])


class SaleForm(forms.ModelForm):
    class Meta:
        model = Sale
        fields = validation.SETTINGS

    def changes(self) -> dict[str, Any]:
        """Only what the operator edited, so that saving an old form undoes nothing else."""
        names = self.changed_data if self.instance.pk else self.fields
        return {name: self.cleaned_data[name] for name in names}

    def clean(self) -> None:
        if not self.errors:
            validation.revised(self.instance if self.instance.pk else None, self.changes())


class StockForm(forms.Form):
    delta = forms.IntegerField(label=_("Units"), min_value=-MAX_STOCK, max_value=MAX_STOCK)
    reason = forms.CharField(label=_("Reason"), max_length=200)
