import gc

from django.urls import get_resolver

from config import celery_app
from config.wsgi import application as django_application
from seckill.gate.app import Gate
from seckill.http.asgi import AsgiApplication

gate = Gate(django_application)
application = AsgiApplication(gate)

# Both load on first use, which would be the busiest second of the first sale.
get_resolver().check()
celery_app.finalize()

# Left alone, the collector walks all of Django every few thousand requests, and that is the p99.
gc.freeze()
