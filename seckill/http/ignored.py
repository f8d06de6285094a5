"""Names what a route has ignored, in the header Seckill-Ignored.

Unknown fields and filters are accepted, so that a newer client works with an older server. But a
client must be able to see that `?ordering=-price` did nothing.
"""

import contextlib
import functools
from collections.abc import Collection, Iterator
from itertools import chain
from urllib.parse import parse_qsl, quote

from inventory.common.errors import Problem
from inventory.common.json_body import parse_json
from seckill.http.messages import Answer, Request, header_line

HEADER = "Seckill-Ignored"
MAX_HEADER_BYTES = 1000  # nginx refuses an answer whose headers are larger than 4 KiB.
MAX_NAME_LENGTH = 64
MAX_REMEMBERED = 200


class Takes:
    """The filters and fields that one of the gate's routes reads."""

    def __init__(self, filters: Collection[str] = (), fields: Collection[str] = ()) -> None:
        self._filters = filters
        self._fields = fields if isinstance(fields, dict) else dict.fromkeys(fields)
        self._remembered = functools.lru_cache(1024)(self._names)  # A crowd sends a few bodies.

    def naming_the_rest(self, request: Request, answer: Answer) -> Answer:
        query, body = request.target.partition(b"?")[2], bytes(request.received)
        find = self._remembered if len(query) + len(body) <= MAX_REMEMBERED else self._names
        if names := find(query, body):
            headers = answer.headers + header_line(HEADER, names)
            return Answer(answer.status, headers, answer.body)
        return answer

    def _names(self, query: bytes, body: bytes) -> str:
        return ignored_names(query, self._filters, body, self._fields)


def ignored_names(query: bytes, filters: Collection[str], body: bytes, fields: object) -> str:
    """The header's value, which is empty if nothing was ignored.

    `fields` has the shape of the body, with only the names that the route has read.
    """
    names = chain(_unread_filters(query, filters), _unread_fields(_document(body), fields))
    value = ""
    for name in dict.fromkeys(names):
        escaped = quote(name[:MAX_NAME_LENGTH], safe="=", errors="replace")
        if len(value) + len(escaped) > MAX_HEADER_BYTES:
            return f"{value}..."
        value += f"{escaped}, "
    return value.removesuffix(", ")


def _unread_filters(query: bytes, filters: Collection[str]) -> Iterator[str]:
    pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True)
    last_values = dict(pairs)
    for name, value in pairs:
        if name not in filters:
            yield name
        elif value != last_values[name]:  # Of a filter that is given twice, the last one counts.
            yield f"{name}={value}"


def _unread_fields(sent: object, read: object, path: str = "") -> Iterator[str]:
    if isinstance(sent, list) and isinstance(read, list):
        for each_sent, each_read in zip(sent, read, strict=False):
            yield from _unread_fields(each_sent, each_read, path)
    elif isinstance(sent, dict) and isinstance(read, dict):
        for name, value in sent.items():
            if name in read:
                yield from _unread_fields(value, read[name], f"{path}{name}.")
            else:
                yield path + name


def _document(body: bytes) -> dict:
    """A route that takes no body has not checked that what it got is JSON."""
    with contextlib.suppress(Problem):
        return parse_json(body, "application/json") if body else {}
    return {}
