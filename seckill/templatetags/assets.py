"""Gives templates the tags with which a page names its script, its style and its brand."""

from django import template
from django.conf import settings
from django.http import HttpRequest

from seckill.pages.assets import url_of

register = template.Library()
register.simple_tag(url_of, name="asset")


@register.simple_tag
def brand(request: HttpRequest) -> dict[str, str | None]:
    """A link's preview needs the logo's whole address."""
    logo = settings.SECKILL_BRAND_LOGO_URL
    return {
        "name": settings.SECKILL_BRAND_NAME,
        "logo": logo or url_of("icon.svg"),
        "preview": logo and request.build_absolute_uri(logo),
        "css": settings.SECKILL_BRAND_CSS_URL,
    }


@register.simple_tag
def own_names_of_languages() -> list[tuple[str, str]]:
    """Django's own tag would translate the names, which a lost reader then could not find."""
    return settings.LANGUAGES
