"""Seckill calls other servers, such as the shop's webhook endpoint, through sessions made here.

So every such call honours the usual variables for proxies and certificates.
"""

import functools
import os
import ssl
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import certifi

KEEP_ALIVE_S = 30


def new_session(*, connections: int, decompress: bool) -> aiohttp.ClientSession:
    """Make a session. The caller must be inside the event loop that will use it."""
    connector = aiohttp.TCPConnector(limit=connections, keepalive_timeout=KEEP_ALIVE_S, ssl=_tls())
    return aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar(), auto_decompress=decompress
    )


@functools.cache
def proxy_for(url: str) -> str | None:
    """Read HTTPS_PROXY and its relatives once, where aiohttp would read them for each request."""
    parts, proxies = urlsplit(url), getproxies()
    return None if proxy_bypass(parts.netloc) else proxies.get(parts.scheme) or proxies.get("all")


@functools.cache
def _tls() -> ssl.SSLContext:
    has_own = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    return ssl.create_default_context(cafile=None if has_own else certifi.where())
