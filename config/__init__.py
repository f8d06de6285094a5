import os

from seckill.installation import require_own_packages

require_own_packages()
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
# Django's checks load every view. A worker that was restarted should be back sooner than that.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

from config.celery import app as celery_app  # noqa: E402

__all__ = ["celery_app"]
