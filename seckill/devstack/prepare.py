"""Migrates the local database, and creates an admin and the demo's samples.

This runs in a process of its own, because the database's URL is known only once the stack has
started it.
"""

import secrets

import django
from django.conf import settings
from django.core.management import call_command
from django.db.models import Q

from seckill.management.home import Home


def main() -> None:
    django.setup()
    from django.contrib.auth.models import User
    from rest_framework.authtoken.models import Token

    from seckill.devstack.samples import create_samples
    from seckill.management.startup import check_configuration

    check_configuration()
    call_command("migrate", verbosity=0)
    if not User.objects.filter(Q(is_superuser=True) | Q(username="admin")).exists():
        password = secrets.token_urlsafe(12)
        admin = User.objects.create_superuser("admin", password=password)
        token = Token.objects.create(user=admin)
        login = {"ADMIN_PASSWORD": password, "ADMIN_SHOWN": "no", "OPERATOR_TOKEN": token.key}
        Home.current().update(login)
    if settings.SECKILL_DEMO:
        create_samples()


if __name__ == "__main__":
    main()
