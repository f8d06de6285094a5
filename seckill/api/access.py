from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, exceptions, permissions
from rest_framework.request import Request

from seckill.auth.tokens import verify_buyer


class BuyerAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, str]:
        """`request.auth` is the buyer. There is no Django user."""
        return None, verify_buyer(authentication.get_authorization_header(request))


class BuyerScheme(OpenApiAuthenticationExtension):
    target_class = BuyerAuthentication
    name = "buyerToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}


class OperatorPermission(permissions.BasePermission):
    """The Django permission for the action. Beyond CRUD it is change, unless the view says."""

    verbs = {"list": "view", "retrieve": "view", "create": "add", "destroy": "delete"}

    def has_permission(self, request: Request, view: Any) -> bool:
        if not request.user.is_authenticated:
            raise exceptions.NotAuthenticated
        if view.action in (None, "metadata"):
            raise exceptions.MethodNotAllowed(str(request.method))
        meta = view.queryset.model._meta
        usual = f"{self.verbs.get(view.action, 'change')}_{meta.model_name}"
        codename = view.codenames.get(view.action, usual)
        return request.user.has_perm(f"{meta.app_label}.{codename}")
