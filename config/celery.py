from celery import Celery, signals

app = Celery("seckill")
app.set_default()  # Or other threads, such as the gate's doorbell, would get an unconfigured app.
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(["orders"])


@signals.setup_logging.connect
def keep_django_logging(**_: object) -> None:
    """With a receiver on this signal, Celery leaves settings.LOGGING alone."""
