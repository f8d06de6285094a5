"""Users and their API tokens. A token is a password, so only a superuser may see or make one."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import User
from django.http import HttpRequest
from rest_framework.authtoken import admin as token_admin
from rest_framework.authtoken.models import Token, TokenProxy

admin.site.unregister([TokenProxy, User])


@admin.register(TokenProxy)
class TokenAdmin(token_admin.TokenAdmin):
    def has_module_permission(self, request: Any) -> bool:
        return request.user.is_superuser

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_module_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    has_change_permission = has_delete_permission = has_view_permission


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin):
    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """`?auth_token__key__startswith=` would spell out a token, one digit at a time."""
        return "auth_token" not in lookup and super().lookup_allowed(lookup, value, request)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list each user's token by its key."""
        listed, *rest = super().get_deleted_objects(objs, request)
        keys = list(Token.objects.filter(user__in=objs).values_list("key", flat=True))
        return _without(keys, listed), *rest


def _without(keys: list[str], nested: list[Any]) -> list[Any]:
    return [
        _without(keys, item) if isinstance(item, list) else item
        for item in nested
        if isinstance(item, list) or not any(key in item for key in keys)
    ]
