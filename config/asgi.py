import gc

from config.wsgi import application as django_application
from seckill.gate.app import Gate

application = Gate(django_application)

# Left alone, the collector walks all of Django every few thousand requests, and that is the p99.
gc.freeze()
gc.set_threshold(50_000, 10, 10)
