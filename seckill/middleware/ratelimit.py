"""Rate limits for Django's routes. The gate's are counted in its Lua scripts."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from django_ratelimit.core import get_usage
from redis import RedisError

from inventory.common.errors import Code, Problem
from inventory.common.rates import Rate
from seckill.api.errors import page_or_problem
from seckill.auth.callers import client_address, known_caller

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
        if rule is None:
            return None
        if rule.login and request.method != "POST":
            return None
        try:
            caller = (not rule.login and known_caller(request)) or client_address(request)
            count_request(request, group=rule.group, caller=caller, rate=rule.rate)
        except OperationalError:
            return None  # The view will meet the same outage, and say so.
        except Problem as problem:
            return page_or_problem(request, problem)
        return None


def count_request(
    request: HttpRequest, *, group: str, caller: str, rate: Rate, detail: str = ""
) -> None:
    """Raises Problem if the caller is past the rate. Cancelling must go on without Redis."""
    with contextlib.suppress(RedisError):
        usage = get_usage(
            request, group=group, key=lambda *_: caller, rate=tuple(rate), increment=True
        )
        if usage and usage["should_limit"]:
            raise Problem(Code.RATE_LIMITED, detail, retry_after_s=usage["time_left"] + 1)
