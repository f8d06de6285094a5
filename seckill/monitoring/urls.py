from django.urls import path

from seckill.monitoring.views import metrics

urlpatterns = [path("metrics", metrics)]
