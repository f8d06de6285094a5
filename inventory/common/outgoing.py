"""How Seckill calls other servers, such as the shop's webhook endpoint and its identity provider.

Every call goes through aiohttp. It honours the usual variables for proxies and certificates.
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
    """Call it inside the event loop that will use the session."""
    connector = aiohttp.TCPConnector(limit=connections, keepalive_timeout=KEEP_ALIVE_S, ssl=_tls())
    return aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar(), auto_decompress=decompress
    )


@functools.cache
def proxy_for(url: str) -> str | None:
    """Reads HTTPS_PROXY and its relatives once. aiohttp would read them for every request."""
    parts, proxies = urlsplit(url), getproxies()
    return None if proxy_bypass(parts.netloc) else proxies.get(parts.scheme) or proxies.get("all")


@functools.cache
def _tls() -> ssl.SSLContext:
    has_own = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    return ssl.create_default_context(cafile=None if has_own else certifi.where())
