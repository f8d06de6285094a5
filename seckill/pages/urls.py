from django.urls import path
from django.views.i18n import set_language

from seckill.pages import views

urlpatterns = [
    path("", views.sales, name="sales"),
    path("sales/<int:sale_id>/", views.sale, name="sale"),
    path("language", set_language, name="set_language"),
]
