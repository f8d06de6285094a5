"""Takes an operator's picture by the API, and serves the stored ones to anyone."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import re_path
from django.views.decorators.cache import cache_control
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.common.errors import Code, Problem
from inventory.models import Goods, Picture
from seckill.api.operator_serializers import GoodsSerializer
from seckill.api.views import OperatorView, urls_of
from seckill.console.history import log_changes
from seckill.features.pictures.pictures import set_picture
from seckill.features.pictures.scaling import FORMATS
from seckill.middleware.ratelimit import rate_limit


class OperatorPictures(OperatorView):
    queryset = Goods.objects.all()
    serializer_class = GoodsSerializer

    @extend_schema(request={f"image/{name.lower()}": OpenApiTypes.BINARY for name in FORMATS})
    @action(detail=True, methods=["put"])
    def picture(self, request: Request, pk: str) -> Response:
        """The body is the image. It is scaled, loses its metadata, and sets `picture_url`."""
        goods = self.get_object()
        if request.content_type.startswith("multipart/"):
            raise Problem(Code.INVALID_REQUEST, "Send the file itself as the body, not a form.")
        old = {"picture_url": goods.picture_url}
        set_picture(goods=goods, content=request.body, site=request.build_absolute_uri("/"))
        log_changes(request.user, goods, old, {"picture_url": goods.picture_url})
        return Response(self.get_serializer(goods).data)


@rate_limit("200/s")
@cache_control(public=True, max_age=365 * 86400, immutable=True)
def picture(request: HttpRequest, digest: str) -> HttpResponse:
    content = get_object_or_404(Picture, digest=digest).content
    return HttpResponse(content, content_type="image/webp")


urlpatterns = [
    *urls_of({"operator/goods": OperatorPictures}),
    re_path(r"^pictures/(?P<digest>[0-9a-f]+)\.webp$", picture),
]
