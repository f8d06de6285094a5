"""Builds Django's application alone. Serve config.asgi, which puts the gate in front of it."""

from django.core.wsgi import get_wsgi_application

application = get_wsgi_application()
