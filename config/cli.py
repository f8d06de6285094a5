import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError
from redis import RedisError


def main() -> None:
    try:
        import config.settings  # noqa: F401  Django would hide a bad setting behind other errors.

        execute_from_command_line(["seckill", *sys.argv[1:]])
    except ImproperlyConfigured as error:
        no_database = "settings.DATABASES" in str(error)
        sys.exit("Set DATABASE_URL, or run `seckill up` first." if no_database else str(error))
    except (OperationalError, RedisError) as error:
        reason = str(error).splitlines()[0]
        sys.exit(f"{reason}\nStart `seckill up`, or check DATABASE_URL and REDIS_URL.")


if __name__ == "__main__":
    main()
