"""Runs the `seckill` command, which is Django's manage.py with plainer errors.

This module is not in `config`, because another installed package may have that name. The command
checks for such a clash before it imports the settings.
"""

import importlib
import importlib.metadata
import io
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError
from redis import RedisError

from seckill.management.installation import require_own_files, require_own_packages

# Django's complaints name its own settings.
_OUR_NAMES = {"settings.DATABASES": "DATABASE_URL", "The SECRET_KEY setting": "SECKILL_SECRET_KEY"}


def main() -> None:
    arguments = sys.argv[1:]
    # The terminal may lack a name's letters. In a dump of data, an escape would be a corruption.
    if isinstance(sys.stdout, io.TextIOWrapper) and "dumpdata" not in arguments:
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments[:1] == ["version"] or "--version" in arguments:
        print(importlib.metadata.version("seckill"))
        return
    require_own_packages()
    require_own_files()
    try:
        importlib.import_module("config.settings")  # Django would hide a bad setting's error.
        execute_from_command_line(["seckill", *arguments])
    except ImproperlyConfigured as error:
        unset = (ours for djangos, ours in _OUR_NAMES.items() if djangos in str(error))
        sys.exit(next((f"Set {name}, or run `seckill up` first." for name in unset), str(error)))
    except (OperationalError, RedisError) as error:
        reason = str(error).splitlines()[0]
        sys.exit(f"{reason}\nStart `seckill up`, or check DATABASE_URL and REDIS_URL.")


if __name__ == "__main__":
    main()
