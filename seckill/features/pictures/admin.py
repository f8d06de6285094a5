"""Puts an upload, and the present picture, into the goods' form."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from inventory.common.errors import Problem
from inventory.models import Goods
from seckill.console.sale_admin import GoodsAdmin
from seckill.features.pictures import pictures, scaling


class GoodsForm(forms.ModelForm):
    upload = forms.FileField(
        label=_("Upload a picture"),
        required=False,
        help_text=_("JPEG, PNG, WebP, GIF or AVIF. Of an animation, the first frame is kept."),
    )

    class Media:
        js = [forms.Script("pictures/upload.js", type="module")]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["upload"].widget.attrs |= {
            "accept": ",".join(f"image/{name.lower()}" for name in scaling.FORMATS),
            "data-max-bytes": scaling.MAX_MIB * 2**20,
            "data-too-large": scaling.too_many_bytes(),
        }

    def clean_upload(self) -> bytes | None:
        if not (upload := self.cleaned_data["upload"]):
            return None
        if self.cleaned_data.get("picture_url"):  # A change form has it only if it was edited.
            raise ValidationError(_("Give either a new picture URL or a file, not both."))
        try:
            return scaling.scaled(b"".join(upload.chunks()))
        except Problem as problem:
            raise ValidationError(str(problem)) from problem


admin.site.unregister(Goods)


@admin.register(Goods)
class GoodsWithPictureAdmin(GoodsAdmin):
    form = GoodsForm
    readonly_fields = ("preview",)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        fields = list(super().get_fields(request, obj))
        if obj and obj.picture_url:
            fields.append("preview")
        if obj is None or self.has_change_permission(request, obj):
            fields.append("upload")
        return fields

    @admin.display(description=_("Picture"))
    def preview(self, goods: Goods) -> str:
        return format_html('<img src="{}" alt="" width="200">', goods.picture_url)

    def values_of(self, row: Any, fields: dict[str, forms.Field]) -> dict[str, Any]:
        return super().values_of(row, {name: fields[name] for name in fields if name != "upload"})

    def save_model(self, request: HttpRequest, obj: Goods, form: Any, change: bool) -> None:
        if webp := form.cleaned_data.pop("upload", None):
            site = request.build_absolute_uri("/")
            form.cleaned_data["picture_url"] = pictures.store(webp=webp, site=site)
        super().save_model(request, obj, form, change)

    def render_change_form(self, request: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        """A form that comes back has what was typed, but no browser lets it keep a file."""
        form = context["adminform"].form
        if "upload" in request.FILES and "upload" not in form.errors:
            form.add_error("upload", _("The picture was not saved. Choose its file again."))
        return super().render_change_form(request, context, *args, **kwargs)
