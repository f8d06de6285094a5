from config.wsgi import application as django_application
from seckill.gate.app import Gate

application = Gate(django_application)
