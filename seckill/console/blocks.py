"""Lets an operator block a buyer from every sale. A block is added or deleted, never edited."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from inventory.blocks import block_buyer
from inventory.models import Block
from seckill.console.base import ServiceAdmin


@admin.register(Block)
class BlockAdmin(ServiceAdmin):
    actions = ()  # An empty tuple leaves only Django's own action, which deletes.
    fields = ("buyer", "reason")
    list_display = ("buyer", "reason", "created_at")
    ordering = ["-pk"]
    search_fields = ("buyer", "reason")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Block, form: Any, change: bool) -> None:
        obj.pk = block_buyer(**form.cleaned_data).pk
