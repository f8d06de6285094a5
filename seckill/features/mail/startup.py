"""A mail needs a sender and a link, which is checked as a process starts."""

from django.conf import settings


def for_every_process(required: dict[str, object]) -> None:
    if settings.EMAIL_URL:
        required["SECKILL_MAIL_FROM"] = settings.SECKILL_MAIL_FROM
        required["SECKILL_PUBLIC_URL"] = settings.SECKILL_PUBLIC_URL


EVERY_PROCESS = [for_every_process]
