"""Prepares every Seckill process, so that web, workers and commands all start alike."""

import atexit
import gc
import os

from seckill.management.installation import require_own_packages

# With the default threshold of 700, garbage collection takes a fifth of a process's start.
gc.set_threshold(50_000, 10, 10)
atexit.register(gc.freeze)  # Collecting all of Django would only delay the exit.
require_own_packages()
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
# Django's checks load every view, which would slow the restart of a worker.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

from config.celery import app as celery_app  # noqa: E402

__all__ = ["celery_app"]
