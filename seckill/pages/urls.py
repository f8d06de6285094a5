"""Routes the buyers' pages, their versioned files, and the choice of language."""

from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.i18n import set_language

from inventory.common.features import collect
from seckill.pages import views

urlpatterns = [
    path("", views.sales, name="sales"),
    path("sales/<int:sale_id>/", views.sale, name="sale"),
    path("orders/", views.own_orders, name="own_orders"),
    path("static/seckill/<slug:version>/<str:name>", views.asset),
    # A CSRF token would stop readers from sharing a page, and this changes only the language.
    path("language", csrf_exempt(set_language), name="set_language"),
    *collect("pages", "urlpatterns"),
]
