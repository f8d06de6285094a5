"""Limits how often one caller may use a route of Django's.

The decorator only marks a view. The middleware does the counting, so that it works alike for
functions, Django's classes and DRF's.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from inventory.common.rates import Rate
from seckill.api.errors import page_or_problem
from seckill.auth.callers import known_caller, network_of
from seckill.middleware.counters import refusal_past

__all__ = ["rate_limit"]

View = TypeVar("View")


class _Rule(NamedTuple):
    group: str
    rate: Rate
    login: bool


def rate_limit(rate: str | Rate, *, login: bool = False) -> Callable[[View], View]:
    """Limit each caller of a view or view class to `rate`, such as "10/s".

    A `login` counts only its POSTs, and by address, whatever credentials come with them.
    """
    parsed = Rate.parse(rate) if isinstance(rate, str) else rate

    def decorate(view: Any) -> Any:
        view.rate_limit = _Rule(f"{view.__module__}.{view.__qualname__}", parsed, login)
        return view

    return decorate


class RateLimitMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Any, *_: object) -> HttpResponse | None:
        owner = getattr(view, "cls", None) or getattr(view, "view_class", None)
        rule = getattr(view, "rate_limit", None) or getattr(owner, "rate_limit", None)
        if rule is None or (rule.login and request.method != "POST"):
            return None
        # The gate has applied a trusted proxy's X-Forwarded-For.
        address = request.META.get("REMOTE_ADDR", "")
        try:
            caller = (not rule.login and known_caller(request)) or network_of(address)
        except OperationalError:
            return None  # The view will meet the same outage, and say so.
        refusal = refusal_past(rule.rate, group=rule.group, caller=caller)
        return page_or_problem(request, refusal) if refusal else None
