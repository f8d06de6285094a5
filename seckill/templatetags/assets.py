from django import template

from seckill.pages.assets import url_of

register = template.Library()
register.simple_tag(url_of, name="asset")
