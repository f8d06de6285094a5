"""Manages users and API tokens. A token is a password, so only a superuser may see or make one."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, Permission, User
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from rest_framework.authtoken import admin as token_admin
from rest_framework.authtoken.models import TokenProxy

from seckill.console.editing import CarefulAdmin
from seckill.console.history import DELETED_MARK

admin.site.unregister([Group, TokenProxy, User])

# No page or route asks for a permission of these models.
_INTERNAL_MODELS = ("callbackreceiver", "holding", "webhooksender")
_VERBS = {
    "add": _("Add"),
    "change": _("Change"),
    "delete": _("Delete"),
    "view": _("View"),
    "cancel": _("Cancel order"),
    "extend": _("Extend"),
    "pay": _("Record a payment"),
    "refund": _("Record a refund"),
    "release": _("Release the units"),
    "readdress": _("Change the address"),
    "withdraw": _("Withdraw"),
    "erase": _("Erase a buyer"),
}


class _WithPermissions(CarefulAdmin):
    def formfield_for_manytomany(self, db_field: Any, request: Any = None, **kwargs: Any) -> Any:
        field: Any = super().formfield_for_manytomany(db_field, request, **kwargs)
        if db_field.related_model is Permission:
            field.queryset = field.queryset.exclude(content_type__model__in=_INTERNAL_MODELS)
            field.label_from_instance = _name_of
        return field


def _name_of(permission: Permission) -> str:
    """Translates a permission's name, which Django stores only in English."""
    verb = _VERBS.get(permission.codename.partition("_")[0], permission.name)
    return f"{permission.content_type} | {verb}"


@admin.register(Group)
class GroupAdmin(_WithPermissions, auth_admin.GroupAdmin):
    pass


@admin.register(TokenProxy)
class TokenAdmin(CarefulAdmin, token_admin.TokenAdmin):
    def has_view_permission(self, request: Any, obj: Any = None) -> bool:
        return request.user.is_superuser

    has_add_permission = has_change_permission = has_delete_permission = has_view_permission
    has_module_permission = has_view_permission


@admin.register(User)
class UserAdmin(_WithPermissions, auth_admin.UserAdmin):
    readonly_fields = ("last_login", "date_joined")

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).exclude(username__contains=DELETED_MARK)

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """Refuses `?auth_token__key__startswith=`, which would spell out a token."""
        return "auth_token" not in lookup and super().lookup_allowed(lookup, value, request)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Lists only the users. Django would show their tokens, and the History, which stays."""
        _listed, counts, *rest = super().get_deleted_objects(objs, request)
        counts.pop(LogEntry._meta.verbose_name_plural, None)  # type: ignore[arg-type]
        return [str(user) for user in objs], counts, *rest
