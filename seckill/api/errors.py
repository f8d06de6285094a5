"""Turns every failure of Django and DRF into problem details, so that clients parse one format."""

from django.core.exceptions import DisallowedHost, PermissionDenied, ValidationError
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy as _
from redis import RedisError
from rest_framework import exceptions
from rest_framework.serializers import as_serializer_error

from inventory.common.errors import Code, Problem, invalid_fields
from inventory.live import SaleMissing
from inventory.models import Sale

_BY_STATUS = {
    401: Code.UNAUTHENTICATED,
    403: Code.FORBIDDEN,
    404: Code.NOT_FOUND,
    405: Code.METHOD_NOT_ALLOWED,
    415: Code.UNSUPPORTED_MEDIA_TYPE,
}
_TITLES = {
    Code.FORBIDDEN: _("You may not open this page."),
    Code.NOT_FOUND: _("Not found"),
    Code.RATE_LIMITED: _("That was too many tries. Wait a moment, then try again."),
    Code.INTERNAL_ERROR: _("Something went wrong on the server."),
    Code.UNAVAILABLE: _("The shop is not answering just now. Reload this page in a moment."),
}


def as_problem(error: Exception) -> Problem | None:
    match error:
        case Problem():
            return error
        case ValidationError() | exceptions.ValidationError():
            return invalid_fields(as_serializer_error(error))
        case exceptions.APIException():
            challenge = getattr(error, "auth_header", None)
            return Problem(
                _BY_STATUS.get(error.status_code, Code.INVALID_REQUEST),
                str(error.detail),
                headers={"WWW-Authenticate": challenge} if challenge else None,
            )
        case Http404() | Sale.DoesNotExist():
            return Problem(Code.NOT_FOUND)
        case PermissionDenied():
            return Problem(Code.FORBIDDEN)
        case RedisError() | SaleMissing() | OperationalError() | InterfaceError():
            return Problem(Code.UNAVAILABLE)
    return None


def problem_response(problem: Problem) -> HttpResponse:
    return JsonResponse(
        problem.document(),
        status=problem.code.status,
        content_type="application/problem+json",
        headers=problem.headers,
    )


def handle_exception(error: Exception, context: object) -> HttpResponse | None:
    problem = as_problem(error)
    return problem_response(problem) if problem else None


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    unknown_host = isinstance(exception, DisallowedHost)
    detail = "This host name is not in SECKILL_ALLOWED_HOSTS." if unknown_host else ""
    return problem_response(Problem(Code.INVALID_REQUEST, detail))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return page_or_problem(request, Problem(Code.FORBIDDEN))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return page_or_problem(request, Problem(Code.NOT_FOUND))


def server_error(request: HttpRequest) -> HttpResponse:
    return page_or_problem(request, Problem(Code.INTERNAL_ERROR))


def page_or_problem(request: HttpRequest, problem: Problem) -> HttpResponse:
    """Answers a person in a browser with a page in their language, and a program with JSON."""
    is_browsing = "text/html" in request.headers.get("Accept", "")
    if not is_browsing or request.path.startswith("/api/") or problem.code not in _TITLES:
        return problem_response(problem)
    content = render_to_string("seckill/problem.html", {"title": _TITLES[problem.code]}, request)
    return HttpResponse(content, status=problem.code.status, headers=problem.headers)
