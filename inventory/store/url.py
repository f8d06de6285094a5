from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

SENTINEL = "redis+sentinel"
CLUSTER = "redis+cluster"


@dataclass(frozen=True)
class RedisUrl:
    """A redis-py URL, or one of

    redis+sentinel://[user:password@]host:port,host:port/GROUP[/DB][?sentinel_password=...]
    redis+cluster://[user:password@]host:port,host:port
    """

    text: str
    scheme: str
    credentials: str = ""
    seeds: tuple[tuple[str, int], ...] = ()
    group: str = ""
    database: str = "0"
    sentinel_password: str | None = None

    @classmethod
    def parse(cls, text: str) -> "RedisUrl":
        scheme, _, rest = text.partition("://")
        if scheme in ("redis", "rediss", "unix"):
            return cls(text, scheme)
        if scheme not in (SENTINEL, CLUSTER):
            raise ValueError(
                f"It must start with redis://, rediss://, {SENTINEL}:// or {CLUSTER}://."
            )
        parts = urlsplit(f"//{rest}")
        credentials, at, hosts = parts.netloc.rpartition("@")
        port = 26379 if scheme == SENTINEL else 6379
        addresses = [urlsplit(f"//{host.strip()}") for host in hosts.split(",")]
        group, _, database = parts.path.strip("/").partition("/")
        if scheme == SENTINEL and not group:
            raise ValueError(f"Name the Sentinel group: {SENTINEL}://host:26379/GROUP.")
        return cls(
            text,
            scheme,
            credentials + at,
            tuple((address.hostname or "", address.port or port) for address in addresses),
            group,
            database or "0",
            parse_qs(parts.query).get("sentinel_password", [None])[0],
        )

    def node(self, host: str, port: int) -> str:
        """The plain URL of one server of this deployment."""
        return f"redis://{self.credentials}{host}:{port}/{self.database}"
