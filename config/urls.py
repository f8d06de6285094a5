"""Routes the requests that the gate passes on to Django: the admin, the API and the pages."""

from django.urls import include, path

from seckill.console import registry

urlpatterns = [
    path("admin/", registry.urls),
    path("api/", include("seckill.api.urls")),
    path("", include("seckill.pages.urls")),
]

handler400 = "seckill.api.errors.bad_request"
handler403 = "seckill.api.errors.forbidden"
handler404 = "seckill.api.errors.not_found"
handler500 = "seckill.api.errors.server_error"
