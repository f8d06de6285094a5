"""The routes whose answer is the same for everyone: pages, static files and the list of sales.

Django makes each answer. These routes say what it depends on, and for how long a crowd may be
given one copy of it.
"""

import functools
import math
import re

from django.http import HttpRequest
from django.utils.translation import get_language_from_request

from seckill.gate.routing import Outcome, route
from seckill.gate.runtime import Runtime
from seckill.http.messages import Request
from seckill.http.shared import SharedAnswers

LIST_LASTS_S = 1
PAGE_LASTS_S = 5  # A sale's page may be older than a list, since its script reads the sale itself.
_PAGE_NUMBER = re.compile(rb"(?:^|&)(page=[^&]*)")
_LANGUAGE_COOKIE = re.compile(rb"django_language=([\w-]{1,20})")


class PageRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._django, self._answer = runtime.django, SharedAnswers(runtime.django).answer

    @route("GET", "/static/.*")
    def static_file(self, request: Request) -> Outcome:
        if b"range" in request.headers:
            return self._django.answer(request)
        return self._answer(request, request.target.partition(b"?")[0], "", math.inf)

    @route("GET", "/api/v1/sales")
    def list_of_sales(self, request: Request) -> Outcome:
        return self._answer(request, request.target, language_of(request), LIST_LASTS_S)

    @route("GET", "/")
    def first_page(self, request: Request) -> Outcome:
        page = _PAGE_NUMBER.search(request.query)
        target = b"/?" + page[1] if page else b"/"
        return self._answer(request, target, language_of(request), LIST_LASTS_S)

    @route("GET", "/sales/[0-9]{1,9}/|/orders/")
    def sale_page(self, request: Request) -> Outcome:
        target = request.target.partition(b"?")[0]
        return self._answer(request, target, language_of(request), PAGE_LASTS_S)


def language_of(request: Request) -> str:
    chosen = _LANGUAGE_COOKIE.search(request.headers.get(b"cookie", b""))
    return _language(
        chosen[1] if chosen else b"", request.headers.get(b"accept-language", b"")[:200]
    )


@functools.lru_cache(1024)
def _language(chosen: bytes, accepted: bytes) -> str:
    asking = HttpRequest()
    asking.COOKIES["django_language"] = chosen.decode()
    asking.META["HTTP_ACCEPT_LANGUAGE"] = accepted.decode("latin-1")
    return get_language_from_request(asking)
