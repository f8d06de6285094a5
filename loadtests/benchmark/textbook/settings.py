import logging
import os

import environ

SECRET_KEY = os.environ["SECKILL_JWT_SECRET"]
ALLOWED_HOSTS = ["localhost", "127.0.0.1"]
INSTALLED_APPS = ["loadtests.benchmark.textbook"]
MIDDLEWARE: list[str] = []
ROOT_URLCONF = "loadtests.benchmark.textbook.views"
DATABASES = {"default": {**environ.Env().db("DATABASE_URL"), "CONN_MAX_AGE": None}}
REDIS_URL = CELERY_BROKER_URL = os.environ["REDIS_URL"]
CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL}
}
CELERY_DB_REUSE_MAX = 100_000
CELERY_TASK_IGNORE_RESULT = True
LOGGING_CONFIG = None
logging.disable(logging.WARNING)  # Django would log each refusal.
REST_FRAMEWORK = {
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "UNAUTHENTICATED_USER": None,
}
