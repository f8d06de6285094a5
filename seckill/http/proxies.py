"""Behind a proxy, only its headers say who sent a request, and whether by HTTPS.

Anyone can send such headers, so they are believed only from SECKILL_TRUSTED_PROXIES.
"""

import functools
from ipaddress import ip_address, ip_network

from django.conf import settings

from seckill.http.messages import Request


def peer_of(request: Request) -> str:
    """On a socket for both families, an IPv4 peer has an IPv6 spelling that no list names."""
    return request.client.host.removeprefix("::ffff:")


def address_of(request: Request) -> str:
    """Returns the last address on the request's way that is not a trusted proxy's."""
    address, forwarded = peer_of(request), request.headers.get(b"x-forwarded-for", b"")
    earlier = forwarded.decode("latin-1").replace(",", " ").split()
    while earlier and is_within(address, *settings.SECKILL_TRUSTED_PROXIES):
        address = earlier.pop()
    return address


def scheme_of(request: Request) -> str:
    said_https = request.headers.get(b"x-forwarded-proto") == b"https"
    is_believed = said_https and is_within(peer_of(request), *settings.SECKILL_TRUSTED_PROXIES)
    return "https" if is_believed or settings.SECKILL_HTTPS else request.client.scheme


@functools.lru_cache(1024)
def is_within(address: str, *networks: str) -> bool:
    try:
        return any(ip_address(address) in ip_network(network) for network in networks)
    except ValueError:
        return False
