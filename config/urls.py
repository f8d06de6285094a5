from django.contrib import admin
from django.urls import include, path

admin.autodiscover()

urlpatterns = [
    path("admin/", admin.site.urls),
    path("api/", include("seckill.api.urls")),
    path("", include("seckill.pages.urls")),
]

handler400 = "seckill.api.errors.bad_request"
handler403 = "seckill.api.errors.forbidden"
handler404 = "seckill.api.errors.not_found"
handler500 = "seckill.api.errors.server_error"
