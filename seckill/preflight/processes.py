"""These checks read the processes' heartbeats, and the warnings that the admin shows."""

import time
from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from inventory.database import database_now
from inventory.redis.topology import topology
from orders import heartbeats
from seckill.monitoring.conditions import of_the_work, warnings_among
from seckill.preflight.findings import Finding, Page, blocker, warning

MAX_SKEW_S = 3  # Order IDs assume this much when Redis has lost their leases.


def check() -> Iterator[Finding]:
    running = heartbeats.processes()
    has_web = any(each.role == heartbeats.WEB for each in running)
    for role, runs in ({heartbeats.WEB: has_web} | heartbeats.running()).items():
        if not runs:
            command = {"web": "web", "beat": "celery beat"}.get(role, "celery worker")
            cause = _("No process of this version runs for: %s") % role
            yield blocker("processes", cause, _("Start seckill %s.") % command)
    ours = heartbeats.own_version()
    for each in running:
        if each.version != ours:
            cause = _("%(role)s on %(host)s runs %(theirs)s, and this is %(ours)s.")
            values = {"role": each.role, "host": each.host, "theirs": each.version, "ours": ours}
            yield blocker("versions", cause % values, _("Run one version on every host."))
    yield from _check_clocks({each.host: each.ahead_s for each in running})
    for text in warnings_among(of_the_work()):
        yield warning(
            "trouble", text, _("Deal with this warning of the admin's first page."), Page.HOME
        )


def _check_clocks(ahead_s: dict[str, int]) -> Iterator[Finding]:
    redis: Any = topology().client("").execute_command("TIME")
    at, postgres = time.monotonic(), database_now().timestamp()
    ahead_s["PostgreSQL"] = round(postgres - (time.monotonic() - at) - redis[0] - redis[1] / 1e6)
    for host, seconds in ahead_s.items():
        if abs(seconds) >= MAX_SKEW_S:
            cause = _("The clock of %(host)s differs from Redis's by %(seconds)+d s.")
            yield warning(
                "clocks",
                cause % {"host": host, "seconds": seconds},
                _("Synchronise the clocks by NTP."),
            )
