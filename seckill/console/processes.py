import contextlib

from django.utils.translation import gettext_lazy as _
from redis import RedisError

from orders import heartbeats

_WITHOUT = {
    "beat": _("Beat is not running: no order expires, and nothing is repaired or sent."),
    "settlement": _("No worker is running: accepted purchases become orders late, or not at all."),
    "webhooks": _("No worker serves the webhooks queue: the shop hears nothing."),
}


def missing_processes() -> list[str]:
    """A warning for each. While Redis is down there is none, since nothing is known."""
    with contextlib.suppress(RedisError):
        return [str(_WITHOUT[role]) for role, runs in heartbeats.running().items() if not runs]
    return []
