"""Clients and brokers repeat requests, so this module runs work once and replays its result.

While Redis is down no key can be checked, so the work is refused. Redis can also forget a key, and
then the work runs again. Whatever writes money or stock is therefore guarded in PostgreSQL as well.
"""

import contextlib
import functools
import hashlib
import secrets
from collections.abc import Callable
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import msgspec
from django.http import HttpRequest, HttpResponse
from django.template.response import SimpleTemplateResponse
from django.utils.translation import gettext as _
from redis import RedisError

from inventory.common.errors import Code, Problem
from inventory.redis.scripts import Script
from inventory.redis.topology import connect, topology

P = ParamSpec("P")
T = TypeVar("T")

LIFETIME = timedelta(hours=24)
IN_PROGRESS_MS = 15_000  # A key stays blocked for this long when its process dies.
MAX_KEY_LENGTH = 255
KEY_PREFIX = "seckill:once:"
HTTP_SCOPE = "http"
_SCRIPT = Script(Path(__file__).with_name("idempotency.lua"))
# These statuses say nothing about the request itself, so they are not stored for replay.
_PASSING_STATUSES = (401, 403, 429)


class Scope(StrEnum):
    ORDER = "order"
    PAYMENT = "payment"
    MESSAGE = "message"
    CUSTOM = "custom"


def parse_key(header: bytes) -> str:
    """Read the value of an Idempotency-Key header, which may be bare or a quoted string."""
    try:
        key = header.decode().strip()
    except UnicodeDecodeError as error:
        raise Problem(Code.INVALID_REQUEST, "The Idempotency-Key is not UTF-8.") from error
    if len(key) > 1 and key[0] == key[-1] == '"':
        key = key[1:-1].replace('\\"', '"').replace("\\\\", "\\")
    if not key:
        raise Problem(Code.KEY_MISSING)
    if len(key) > MAX_KEY_LENGTH or not key.isprintable():
        detail = f"An Idempotency-Key is at most {MAX_KEY_LENGTH} printable characters."
        raise Problem(Code.INVALID_REQUEST, detail)
    return key


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, enc_hook=str, order="sorted")).hexdigest()


def request_fingerprint(request: HttpRequest) -> str:
    return fingerprint(request.method, request.get_full_path(), request.body)


def run_once(
    work: Callable[[], Any],
    *,
    scope: str,
    key: str,
    request: str,
    lifetime: timedelta = LIFETIME,
    is_safe_to_repeat: bool = False,
    may_keep: Callable[[Any], bool] = lambda result: True,
) -> Any:
    """Run the work, or replay its result. Without Redis, only work that is safe to repeat runs."""
    call = functools.partial(_SCRIPT.run, [f"{KEY_PREFIX}{scope}:{key}"])
    owner = secrets.token_hex(8)
    try:
        status, *stored = call("begin", owner, IN_PROGRESS_MS, request)
    except RedisError as error:
        if is_safe_to_repeat:
            return work()
        detail = _("Nothing was done, because a repeat cannot be recognised while Redis is down.")
        raise Problem(Code.UNAVAILABLE, detail) from error
    if status == b"replay":
        return _thaw(stored[0])
    if status != b"run":
        raise Problem(Code(status.decode()))
    frozen = None
    try:
        result = work()
        frozen = _freeze(result) if may_keep(result) else None
        return result
    finally:
        with contextlib.suppress(RedisError):
            if frozen is None:
                call("abandon", owner)
            else:
                call("finish", owner, lifetime // timedelta(milliseconds=1), frozen)


def forget_http_answers(*, containing: bytes = b"") -> None:
    """Delete stored answers, which after a restore or an erasure may report rows that are gone."""
    for primary in topology().primaries():
        for key in connect(primary).scan_iter(f"{KEY_PREFIX}{HTTP_SCOPE}:*", count=1000):
            answer: Any = connect(primary).hget(key, "result")
            if containing in (answer or b""):
                connect(primary).unlink(key)


def idempotent(
    scope: Scope, *, key: Callable[..., object], lifetime: timedelta = LIFETIME
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Make a Django view or a Celery task run once for each `key(*args, **kwargs)`.

    A repeat gets the first result: a response, or any value that JSON could express. Other
    arguments under the same key, a run still in progress, or a Redis that is down raise Problem.
    An exception or a 5xx frees the key. A view's key must include its caller.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(function)
        def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
            request = next((arg for arg in args if isinstance(arg, HttpRequest)), None)
            return run_once(
                lambda: function(*args, **kwargs),
                scope=scope,
                key=fingerprint(function.__module__, function.__qualname__, key(*args, **kwargs)),
                request=request_fingerprint(request) if request else fingerprint(args, kwargs),
                lifetime=lifetime,
            )

        return wrapper

    return decorate


def _freeze(result: object) -> bytes | None:
    if not isinstance(result, HttpResponse):
        return msgspec.msgpack.encode([result])
    if result.status_code >= 500 or result.status_code in _PASSING_STATUSES:
        return None
    if isinstance(result, SimpleTemplateResponse):
        result.render()
    return msgspec.msgpack.encode([result.content, result.status_code, dict(result.headers)])


def _thaw(frozen: bytes) -> object:
    match msgspec.msgpack.decode(frozen):
        case [content, status, headers]:
            headers["Idempotent-Replayed"] = "true"
            return HttpResponse(content, status=status, headers=headers)
        case stored:
            return stored[0]
