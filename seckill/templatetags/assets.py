"""Gives templates the tags with which a page names its script, its style and its pictures."""

from django import template
from django.utils.html import format_html, format_html_join

from seckill.pages.assets import IMPORTS, url_of

register = template.Library()
register.simple_tag(url_of, name="asset")


@register.simple_tag
def script(name: str) -> str:
    urls = [(url_of(each),) for each in IMPORTS[name]]
    preloads = format_html_join("", '<link rel="modulepreload" href="{}">', urls)
    return format_html('{}<script type="module" src="{}"></script>', preloads, url_of(name))
