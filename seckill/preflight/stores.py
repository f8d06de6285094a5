"""These checks ask PostgreSQL and Redis whether they are there, and set up as the promises need."""

from collections.abc import Iterator

from django.conf import settings
from django.db import Error, connection
from django.db.migrations.loader import MigrationLoader
from django.utils.translation import gettext as _
from redis import RedisError, ResponseError

from inventory.redis.health import require_writable, unsafe_settings
from inventory.redis.permissions import forbidden_commands
from inventory.redis.topology import topology, topology_at
from inventory.redis.url import RedisUrl, public_name
from seckill.preflight.findings import Finding, blocker

# A sale's scripts name one key, and derive its others from that.
_DERIVES_A_KEY = (
    "#!lua flags=no-writes\nlocal key = KEYS[1] .. ':b'\nreturn redis.call('EXISTS', key)"
)


def check_postgres() -> Iterator[Finding]:
    cure = _("Start it, or correct DATABASE_URL.")
    if not settings.DATABASES.get("default", {}).get("NAME"):
        yield blocker("postgres", _("%s is not set.") % "DATABASE_URL", cure)
        return
    try:
        loader = MigrationLoader(connection)
    except Error as error:
        yield blocker("postgres", str(error).partition("\n")[0], cure)
        return
    known, applied = set(loader.disk_migrations), set(loader.applied_migrations)
    if known - applied:
        cause = _("Migrations that have not been applied: %d") % len(known - applied)
        yield blocker("migrations", cause, _("Run seckill migrate."))
    if any(app in loader.migrated_apps for app, _name in applied - known):
        cause = _("A newer version of Seckill has migrated this database.")
        yield blocker("versions", cause, _("Run one version on every host."))


def check_redis() -> Iterator[Finding]:
    cure = _("Start it, or correct REDIS_URL and CELERY_BROKER_URL.")
    if not settings.REDIS:
        yield blocker("redis", _("%s is not set.") % "REDIS_URL", cure)
        return
    try:
        for url in {settings.REDIS, settings.BROKER}:
            topology_at(url).client("")  # This call discovers the primaries.
            for primary in sorted(topology_at(url).primaries()):
                yield from _check_primary(primary, url)
        yield from _check_derived_keys()
    except RedisError as error:
        yield blocker("redis", f"Redis: {error}", cure)


def _check_primary(primary: str, url: RedisUrl) -> Iterator[Finding]:
    require_writable(primary)
    if forbidden := forbidden_commands(primary, url):
        cause = _("Redis's user may not run: %s") % ", ".join(forbidden)
        yield blocker("redis_commands", cause, _("Allow these commands."))
    for text in unsafe_settings(primary) if url == settings.REDIS else []:
        is_needed = settings.SECKILL_DURABILITY == "redis" and "cannot be checked" not in text
        cure = _("Correct it in Redis, or set SECKILL_DURABILITY=postgres.")
        if is_eviction := text.startswith("maxmemory-policy"):
            is_needed, cure = True, _("Correct it in Redis.")
        name = "redis_eviction" if is_eviction else "redis_persistence"
        yield Finding(name, is_needed, f"Redis {public_name(primary)}: {text}", cure)


def _check_derived_keys() -> Iterator[Finding]:
    key = "seckill:{probe}"
    try:
        topology().client(key).eval(_DERIVES_A_KEY, 1, key)
    except ResponseError as error:
        cause = _("Redis, or its proxy, refuses a script that derives a key: %s") % error
        cure = _(
            "At Alibaba Cloud, set script_check_enable to 0. Elsewhere, connect without the proxy."
        )
        yield blocker("redis_scripts", cause, cure)
