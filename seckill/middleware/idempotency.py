"""Makes a write to Django safe to retry, by replaying the answer to its Idempotency-Key.

Purchases do not pass through here. Their keys are checked in Redis, in the purchase's own script.
"""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.urls import ResolverMatch, is_valid_path

from inventory.common.rates import Rate
from inventory.idempotency import HTTP_SCOPE, fingerprint, parse_key, request_fingerprint, run_once
from seckill.api.errors import as_problem, problem_response
from seckill.auth.callers import known_caller
from seckill.middleware.counters import refusal_past

UNSAFE_METHODS = ("POST", "PUT", "PATCH", "DELETE")
# Each key keeps an answer in Redis for a day. Only their routes' rates limit operators.
NEW_KEYS = Rate.parse("1000/day")


def scoped_key(request: HttpRequest) -> str:
    """Binds the key to its caller. Without both it is empty, so that strangers share nothing."""
    header = request.META.get("HTTP_IDEMPOTENCY_KEY")
    caller = header is not None and known_caller(request)
    return fingerprint(caller, parse_key(str(header).encode("latin-1"))) if caller else ""


def count_new_key(caller: str) -> None:
    detail = f"One caller may use {NEW_KEYS.limit:,} new idempotency keys in a day."
    if refusal := refusal_past(NEW_KEYS, group="new keys", caller=caller, detail=detail):
        raise refusal


def _is_safe_to_repeat(route: ResolverMatch, method: str) -> bool:
    """Says whether the request's action is among those that its view names in `safe_to_repeat`."""
    view = getattr(route.func, "cls", None)
    action = getattr(route.func, "actions", {}).get(method.lower())
    return action in getattr(view, "safe_to_repeat", ())


def _has_no_address(response: HttpResponse) -> bool:
    """Redis keeps no buyer's address. The routes that answer with one are safe to run again."""
    return b'"address":{' not in getattr(response, "content", b"")


class IdempotencyMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        try:
            key = request.method in UNSAFE_METHODS and scoped_key(request)
            route = key and is_valid_path(request.path_info)
            if not (key and route):
                return self._get_response(request)
            return run_once(
                lambda: self._answer_new_key(request),
                scope=HTTP_SCOPE,
                key=key,
                request=request_fingerprint(request),
                is_safe_to_repeat=_is_safe_to_repeat(route, str(request.method)),
                may_keep=_has_no_address,
            )
        except Exception as error:
            if problem := as_problem(error):
                return problem_response(problem)
            raise

    def _answer_new_key(self, request: HttpRequest) -> HttpResponse:
        caller = str(known_caller(request))
        if not caller.startswith("operator:"):
            count_new_key(caller)
        return self._get_response(request)
