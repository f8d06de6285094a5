"""Behind a proxy, only its headers say who sent a request, and whether by HTTPS.

Anyone can send such headers, so they are believed only from SECKILL_TRUSTED_PROXIES.
"""

import functools
import re
from ipaddress import ip_address, ip_network

from django.conf import settings

from seckill.http.messages import Request

_FORWARDED_FOR = b"x-forwarded-for"
_WITH_A_PORT = re.compile(r"\[(.*)\](?::\d+)?|([\d.]+):\d+")  # Azure's gateway adds one.


def is_a_proxy(host: str) -> bool:
    return is_within(host.removeprefix("::ffff:"), *settings.SECKILL_TRUSTED_PROXIES)


def add_header(headers: dict[bytes, bytes], name: bytes, value: bytes) -> None:
    """The last line of a header counts. But each proxy may add its own line of X-Forwarded-For."""
    if len(name) == 15 and name.lower() == _FORWARDED_FOR:
        name, earlier = _FORWARDED_FOR, headers.get(_FORWARDED_FOR)
        value = earlier + b"," + value if earlier else value
    headers[name] = value


def peer_of(request: Request) -> str:
    """On a socket for both families, an IPv4 peer has an IPv6 spelling that no list names."""
    return request.client.host.removeprefix("::ffff:")


def address_of(request: Request) -> str:
    """Returns the last address on the request's way that is not a trusted proxy's."""
    address, forwarded = peer_of(request), request.headers.get(_FORWARDED_FOR, b"")
    earlier = forwarded.decode("latin-1").replace(",", " ").split()
    while earlier and is_a_proxy(address):
        address = earlier.pop()
        if found := _WITH_A_PORT.fullmatch(address):
            address = found[1] or found[2] or ""
    return address


def scheme_of(request: Request) -> str:
    said_https = request.headers.get(b"x-forwarded-proto") == b"https"
    is_believed = said_https and is_a_proxy(request.client.host)
    return "https" if is_believed or settings.SECKILL_HTTPS else request.client.scheme


@functools.lru_cache(1024)
def is_within(address: str, *networks: str) -> bool:
    try:
        return any(ip_address(address) in ip_network(network) for network in networks)
    except ValueError:
        return False
