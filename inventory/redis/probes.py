"""Scripts that ask one Redis server about itself, and concern none of Seckill's keys.

Such a script is first sent without a key, since a node of a Cluster refuses the keys of the others.
Some rented services refuse that form, so it is then sent with a key that it does not use.
"""

from typing import Any

from redis import Redis
from redis.exceptions import ReadOnlyError, ResponseError

# This script may write, so a replica refuses it. PING passes there, and a rented Redis often
# forbids INFO and ROLE.
WRITE_PROBE = "#!lua flags=allow-oom\nreturn 1"


def forms_of(script: str, *arguments: str) -> list[tuple[Any, ...]]:
    return [("EVAL", script, 0, *arguments), ("EVAL", script, 1, "seckill:probe", *arguments)]


def run_probe(client: Redis, script: str, *arguments: str) -> Any:
    without_a_key, with_a_key = forms_of(script, *arguments)
    try:
        return client.execute_command(*without_a_key)
    except ReadOnlyError:
        raise
    except ResponseError:
        return client.execute_command(*with_a_key)
