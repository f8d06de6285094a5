"""Each request has an ID, which is in its answer's X-Request-ID and in what is logged about it.

A refusal takes only microseconds, so a new ID is a count after a random prefix, and not a UUID.
"""

import itertools
import re
import secrets
from collections.abc import Callable

_usable = re.compile(rb"[ \t]*([!-~]{1,200})[ \t]*").fullmatch
# Each web process is spawned afresh, so each has a prefix of its own.
new_id: Callable[[], bytes] = map(
    (secrets.token_hex(8).encode() + b"-%x").__mod__, itertools.count()
).__next__


def id_for(given: bytes) -> bytes:
    """Returns the caller's own ID, or a new one if that is not a short word of ASCII."""
    usable = _usable(given)
    return usable[1] if usable else new_id()
