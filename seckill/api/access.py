"""Decides who may use a route: a buyer by their JWT, or an operator by Django's permissions."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, exceptions, permissions
from rest_framework.request import Request

from seckill.auth.tokens import verify_buyer


class BuyerAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, str]:
        """Makes `request.auth` the buyer's name. A buyer is not a Django user."""
        return None, verify_buyer(authentication.get_authorization_header(request))


class BuyerScheme(OpenApiAuthenticationExtension):
    target_class = BuyerAuthentication
    name = "buyerToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}


class OperatorPermission(permissions.BasePermission):
    """Requires the action's Django permission, which is `change` unless another is named."""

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
