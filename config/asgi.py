"""A web process serves this application, in which the gate stands in front of Django."""

import gc

from django.urls import get_resolver

from config import celery_app
from config.wsgi import application as django_application
from seckill.gate.app import Gate
from seckill.http.asgi import AsgiApplication

gate = Gate(django_application)
application = AsgiApplication(gate)

# The URLs and Celery would otherwise load on first use, in the busiest second of the first sale.
get_resolver().check()
celery_app.finalize()

# Unless it is frozen, the collector walks all of Django every few thousand requests, and those
# pauses decide the 99th percentile of latency.
gc.freeze()
