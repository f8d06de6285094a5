import itertools
import os
from typing import Any

import jwt
from django.conf import settings
from django.db import transaction
from django.http import HttpResponse
from django.urls import path
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_GET
from django_ratelimit.decorators import ratelimit
from redis import Redis
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from loadtests.benchmark.textbook.orders import insert_order, take_unit, update_stock

redis = Redis.from_url(os.environ["REDIS_URL"])
order_ids = itertools.count(os.getpid() << 32)  # Cheaper than any real ID generator.
sold_out: set[int] = set()


class Bearer(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, str]:
        token = request.META["HTTP_AUTHORIZATION"].removeprefix("Bearer ")
        return None, jwt.decode(token, settings.SECRET_KEY, ["HS256"], audience="seckill")["sub"]


class Textbook(APIView):
    authentication_classes = [Bearer]

    @method_decorator(ratelimit(key=lambda group, request: request.auth, rate="5/s"))
    def post(self, request: Request, sale_id: int) -> Response:
        if sale_id in sold_out:
            return Response({"code": "sold_out"}, status=409)
        if not redis.set(f"bought:{sale_id}:{request.auth!s}", 1, nx=True, ex=86400):
            return Response({"code": "limit_reached"}, status=409)
        left: Any = redis.decr(f"stock:{sale_id}")
        if left < 0:
            sold_out.add(sale_id)
            return Response({"code": "sold_out"}, status=409)
        order_id = next(order_ids)
        update_stock.delay(sale_id, order_id, str(request.auth))
        return Response({"order_id": str(order_id)}, status=202)


class PostgresAlone(APIView):
    authentication_classes = [Bearer]

    def post(self, request: Request, sale_id: int) -> Response:
        with transaction.atomic():
            if not take_unit(sale_id):
                return Response({"code": "sold_out"}, status=409)
            order_id = next(order_ids)
            insert_order.run(sale_id, order_id, str(request.auth))
        return Response({"order_id": str(order_id)}, status=202)


urlpatterns = [
    path("api/v1/sales/<int:sale_id>/purchases", Textbook.as_view()),
    path("api/v1/sales/<int:sale_id>/direct", PostgresAlone.as_view()),
    path("healthz", require_GET(lambda request: HttpResponse())),
]
