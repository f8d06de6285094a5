from django import template

from seckill.console.history import actor_of, describe

register = template.Library()
register.filter(actor_of)
register.filter(describe)
