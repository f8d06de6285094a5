"""Translates a Redis URL for Celery, so that one REDIS_URL configures both.

Celery's transport, kombu, takes none of redis-py's URL options, and checks no certificate unless it
is told to.
"""

from typing import Any, NamedTuple
from urllib.parse import quote

from redis import SSLConnection
from redis.connection import parse_url

from inventory.redis.url import SENTINEL, RedisUrl, address


class Broker(NamedTuple):
    url: str
    transport_options: dict[str, Any]
    use_ssl: dict[str, Any] | None


def broker(url: RedisUrl) -> Broker:
    options: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 2}
    server = parse_url(url.node(*url.seeds[0]) if url.seeds else url.text)
    login, database, tls = _login(server), server.get("db", 0), _tls(server)
    if url.topology == SENTINEL:
        sentinel = parse_url(url.sentinel(*url.seeds[0]))
        options["master_name"] = url.group
        options["sentinel_kwargs"] = {
            "username": sentinel.get("username"),
            "password": sentinel.get("password"),
            "socket_timeout": 1,
            **({"ssl": True, **tls} if tls else {}),
        }
        text = ";".join(f"sentinel://{login}{address(*seed)}/{database}" for seed in url.seeds)
    elif "path" in server:
        text = f"redis+socket://{login}{quote(server['path'])}?virtual_host={database}"
    else:
        where = address(server.get("host", "localhost"), server.get("port", 6379))
        text = f"redis://{login}{where}/{database}"
    return Broker(text, options, tls)


def _login(server: dict[str, Any]) -> str:
    username, password = (quote(server.get(name, ""), safe="") for name in ("username", "password"))
    return f"{username}:{password}@" if username or password else ""


def _tls(server: dict[str, Any]) -> dict[str, Any] | None:
    if server.get("connection_class") is not SSLConnection:
        return None
    given = {name: value for name, value in server.items() if name.startswith("ssl_")}
    return {"ssl_cert_reqs": "required", "ssl_check_hostname": True} | given
