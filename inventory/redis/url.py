"""One URL names a server, a Sentinel group or a Cluster, so that one setting covers all three."""

from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from redis import ConnectionPool, RedisError

SINGLE, SENTINEL, CLUSTER = "single", "sentinel", "cluster"
_SCHEMES = {
    "redis": SINGLE,
    "rediss": SINGLE,
    "unix": SINGLE,
    "redis+sentinel": SENTINEL,
    "rediss+sentinel": SENTINEL,
    "redis+cluster": CLUSTER,
    "rediss+cluster": CLUSTER,
}
_DEFAULT_PORTS = {SENTINEL: 26379, CLUSTER: 6379}


@dataclass(frozen=True)
class RedisUrl:
    """The text is a redis-py URL or one of these, with `rediss` for TLS and options after `?`:

    redis+sentinel://[user:password@]host:port,host:port/GROUP[/DB][?sentinel_password=...]
    redis+cluster://[user:password@]host:port,host:port
    """

    text: str
    topology: str
    seeds: tuple[tuple[str, int], ...] = ()
    group: str = ""
    _node: str = ""  # `_node` and `_sentinel` are URLs with a NUL in place of the address.
    _sentinel: str = ""

    @classmethod
    def parse(cls, text: str) -> "RedisUrl":
        scheme, _, rest = text.partition("://")
        scheme = scheme.lower()
        if scheme not in _SCHEMES:
            raise ValueError(f"It must start with one of {', '.join(_SCHEMES)}, and ://.")
        if _SCHEMES[scheme] == SINGLE:
            return cls(_checked(f"{scheme}://{rest}"), SINGLE)
        return cls._parse_group(text, _SCHEMES[scheme], scheme.partition("+")[0], rest)

    @classmethod
    def _parse_group(cls, text: str, topology: str, scheme: str, rest: str) -> "RedisUrl":
        # The URL is split by hand, since urlsplit takes only one IPv6 address.
        rest, _, query = rest.partition("?")
        servers, _, path = rest.partition("/")
        credentials, at, hosts = servers.rpartition("@")
        group, _, database = path.strip("/").partition("/")
        if topology == SENTINEL and not group:
            raise ValueError("Name the Sentinel group: redis+sentinel://host:26379/GROUP.")
        addresses = [urlsplit(f"//{host.strip()}") for host in hosts.split(",")]
        seeds = [(each.hostname or "", each.port or _DEFAULT_PORTS[topology]) for each in addresses]
        options = dict(parse_qsl(query))
        login = {name: options.pop(f"sentinel_{name}", "") for name in ("username", "password")}
        tls = {name: value for name, value in options.items() if name.startswith("ssl_")}
        node = f"{scheme}://{credentials}{at}\0/{database or 0}?{urlencode(options)}"
        sentinel = f"{scheme}://\0/0?{urlencode(login | tls, quote_via=quote)}"
        url = cls(text, topology, tuple(seeds), group, node.removesuffix("?"), sentinel)
        _checked(url.node(*seeds[0]))
        return url

    def node(self, host: str, port: int) -> str:
        """Return the redis-py URL of one data server of a Sentinel group or a Cluster."""
        return self._node.replace("\0", address(host, port))

    def sentinel(self, host: str, port: int) -> str:
        return self._sentinel.replace("\0", address(host, port))


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def public_name(url: str) -> str:
    """Return a server's address without its password, for logs and metrics."""
    return url.partition("?")[0].rpartition("@")[2].removeprefix("redis://")


def _checked(url: str) -> str:
    """Try the URL's options now, since redis-py would refuse one only at the first request."""
    try:
        ConnectionPool.from_url(url).make_connection()
    except (TypeError, RedisError) as error:
        raise ValueError(f"redis-py refuses one of its options: {error}") from error
    return url
