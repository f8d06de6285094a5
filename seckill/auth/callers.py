"""Names a request's caller before any view runs, for rate limits and idempotency keys."""

import contextlib
import ipaddress

from django.http import HttpRequest
from rest_framework.authentication import TokenAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed

from inventory.common.errors import Problem
from seckill.auth.tokens import verify_buyer


def known_caller(request: HttpRequest) -> str | None:
    """Names the buyer, operator or signed-in session, or returns None if none is proven."""
    if "seckill.caller" not in request.META:
        request.META["seckill.caller"] = _identify(request)
    return request.META["seckill.caller"]


def network_of(text: str) -> str:
    """Returns the name under which an anonymous caller at this address is counted."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv6Address):
        # One subscriber has a whole /64 to pick addresses from.
        return str(address.ipv4_mapped or ipaddress.ip_network((address, 64), strict=False))
    return str(address)


def _identify(request: HttpRequest) -> str | None:
    with contextlib.suppress(Problem):
        return f"buyer:{verify_buyer(get_authorization_header(request))}"  # type: ignore[arg-type]
    with contextlib.suppress(AuthenticationFailed, ValueError):
        if found := TokenAuthentication().authenticate(request):  # type: ignore[arg-type]
            return f"operator:{found[0].pk}"
    if request.user.is_authenticated:
        return f"session:{request.session.session_key}"
    return None
