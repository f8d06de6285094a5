import logging

from loadtests.lesson.settings import *  # noqa: F403
from loadtests.lesson.settings import CELERY_BROKER_URL as REDIS_URL

ALLOWED_HOSTS = ["localhost", "127.0.0.1"]
INSTALLED_APPS = ["loadtests.benchmark.textbook"]
MIDDLEWARE: list[str] = []
ROOT_URLCONF = "loadtests.benchmark.textbook.views"
CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL}
}
LOGGING_CONFIG = None
logging.disable(logging.WARNING)  # Django would log each refusal.
REST_FRAMEWORK = {
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "UNAUTHENTICATED_USER": None,
}
