"""Django's routes alone. Serve config.asgi, which puts the gate in front of them."""

from django.core.wsgi import get_wsgi_application

application = get_wsgi_application()
