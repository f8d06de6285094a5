"""PostgreSQL keeps the idempotency key of each request that changes money, stock or an address.

Redis replays a request's answer, but may forget it at any moment. These keys are kept for good, so
a repeat still changes nothing, and another request with the same key is still refused.
"""

from collections.abc import Callable

from inventory.common.errors import Code, Problem
from inventory.locks import take_named_lock
from inventory.models import UsedKey


def is_repeat(key: str, request: str) -> bool:
    """Say whether this request has used the key, and raise a Problem if another one has.

    A rival with the same key waits here until the caller's transaction ends.
    """
    if not key:
        return False
    take_named_lock(key)
    used = UsedKey.objects.filter(pk=key).first()
    if used and used.request not in (request, ""):
        raise Problem(Code.KEY_REUSED)
    return used is not None


def is_used(key: str) -> bool:
    return UsedKey.objects.filter(pk=key).exists()


def keep(key: str, request: str) -> None:
    if key:
        UsedKey.objects.bulk_create([UsedKey(key, request)], ignore_conflicts=True)


def once(key: str, request: str, work: Callable[[], object]) -> object:
    """Return the work's result, or None for a repeat. Work that is refused leaves its key unused.

    If the work must not run twice even at once, or after a crash, call this in a transaction.
    """
    if is_repeat(key, request):
        return None
    result = work()
    keep(key, request)
    return result
