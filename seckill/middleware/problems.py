"""Answers a Problem or a store's outage properly outside DRF too, where it would be a 500."""

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from inventory.common.errors import Code
from seckill.api.errors import as_problem, page_or_problem


class ProblemMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        problem = as_problem(error)
        if problem and (problem is error or problem.code is Code.UNAVAILABLE):
            return page_or_problem(request, problem)
        return None
