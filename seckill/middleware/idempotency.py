"""Idempotency-Key for Django's unsafe routes. Purchases have their own, in reserve.lua."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from inventory.common.idempotency import (
    HTTP_SCOPE,
    fingerprint,
    parse_key,
    request_fingerprint,
    run_once,
)
from seckill.api.errors import as_problem, problem_response
from seckill.auth.callers import known_caller

UNSAFE_METHODS = ("POST", "PUT", "PATCH", "DELETE")


def scoped_key(request: HttpRequest) -> str:
    """The request's key, bound to its caller. Empty without either: strangers share nothing."""
    header = request.META.get("HTTP_IDEMPOTENCY_KEY")
    caller = header is not None and known_caller(request)
    return fingerprint(caller, parse_key(str(header).encode("latin-1"))) if caller else ""


class IdempotencyMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        try:
            key = request.method in UNSAFE_METHODS and scoped_key(request)
            if not key:
                return self._get_response(request)
            return run_once(
                lambda: self._get_response(request),
                scope=HTTP_SCOPE,
                key=key,
                request=request_fingerprint(request),
            )
        except Exception as error:
            if problem := as_problem(error):
                return problem_response(problem)
            raise
