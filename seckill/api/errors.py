"""Turns every failure of Django and DRF into problem details."""

from django.core.exceptions import DisallowedHost, PermissionDenied, ValidationError
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
from redis import RedisError
from rest_framework import exceptions
from rest_framework.serializers import as_serializer_error

from inventory.common.errors import Code, Problem
from inventory.live import SaleMissing
from inventory.models import Sale

_BY_STATUS = {
    401: Code.UNAUTHENTICATED,
    403: Code.FORBIDDEN,
    404: Code.NOT_FOUND,
    405: Code.METHOD_NOT_ALLOWED,
    415: Code.UNSUPPORTED_MEDIA_TYPE,
}


def as_problem(error: Exception) -> Problem | None:
    match error:
        case Problem():
            return error
        case ValidationError() | exceptions.ValidationError():
            errors = as_serializer_error(error)
            detail = " ".join(f"{field}: {_first(found)}" for field, found in errors.items())
            return Problem(Code.INVALID_REQUEST, detail, errors=errors)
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


def _first(errors: object) -> str:
    if isinstance(errors, dict):
        return " ".join(f"{field}: {_first(found)}" for field, found in errors.items())
    if isinstance(errors, list):  # Of a list of objects, the valid ones have no errors.
        return _first(next(filter(None, errors), ""))
    return str(errors)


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


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if "text/html" in request.headers.get("Accept", "") and not request.path.startswith("/api/"):
        return defaults.page_not_found(request, exception)
    return problem_response(Problem(Code.NOT_FOUND))


def server_error(request: HttpRequest) -> HttpResponse:
    return problem_response(Problem(Code.INTERNAL_ERROR))
