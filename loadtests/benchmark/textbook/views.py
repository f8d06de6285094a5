import itertools
import os
from typing import Any

import jwt
from django.conf import settings
from django.http import HttpResponse
from django.urls import path
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_GET
from django_ratelimit.decorators import ratelimit
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from loadtests.lesson.shop import SOLD_OUT, Purchase, redis
from loadtests.lesson.steps import step2_guarded_update, step4_sold_out_flag

order_ids = itertools.count(os.getpid() << 32)  # Cheaper than any real ID generator.


class Bearer(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, str]:
        token = request.META["HTTP_AUTHORIZATION"].removeprefix("Bearer ")
        return None, jwt.decode(token, settings.SECRET_KEY, ["HS256"], audience="seckill")["sub"]


class Textbook(APIView):
    authentication_classes = [Bearer]

    @method_decorator(ratelimit(key=lambda group, request: request.auth, rate="5/s"))
    def post(self, request: Request, sale_id: int) -> Response:
        if sale_id in step4_sold_out_flag.sold_out:
            return _answer(SOLD_OUT)
        if not redis.set(f"bought:{sale_id}:{request.auth!s}", 1, nx=True, ex=86400):
            return _answer("limit_reached")
        return _answer(step4_sold_out_flag.buy(_purchase(request, sale_id)))


class PostgresAlone(APIView):
    authentication_classes = [Bearer]

    def post(self, request: Request, sale_id: int) -> Response:
        return _answer(step2_guarded_update.buy(_purchase(request, sale_id)))


def _purchase(request: Request, sale_id: int) -> Purchase:
    return Purchase(sale_id, str(request.auth), "", next(order_ids))


def _answer(outcome: int | str) -> Response:
    if isinstance(outcome, str):
        return Response({"code": outcome}, status=409)
    return Response({"order_id": str(outcome)}, status=202)


urlpatterns = [
    path("api/v1/sales/<int:sale_id>/purchases", Textbook.as_view()),
    path("api/v1/sales/<int:sale_id>/direct", PostgresAlone.as_view()),
    path("healthz", require_GET(lambda request: HttpResponse())),
]
