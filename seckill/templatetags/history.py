"""Gives the admin's History template the filters that put an entry into words."""

from django import template

from seckill.console.history import actor_of, describe

register = template.Library()
register.filter(actor_of)
register.filter(describe)
