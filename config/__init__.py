import gc
import os

from seckill.management.installation import require_own_packages

# With the default of 700, the collector takes a fifth of a start, and much of a busy second.
gc.set_threshold(50_000, 10, 10)
require_own_packages()
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
# Django's checks load every view. A worker that was restarted should be back sooner than that.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

from config.celery import app as celery_app  # noqa: E402

__all__ = ["celery_app"]
