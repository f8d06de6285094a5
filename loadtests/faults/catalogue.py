"""The faults. Each returns when it has ended, with its proof of having hit live traffic."""

from collections.abc import Callable
from typing import NamedTuple

from loadtests import redis_groups
from loadtests.faults import (
    campaigns,
    entries,
    floods,
    older_copies,
    partners,
    postgres_faults,
    processes,
    redis_faults,
    waiting_buyers,
)
from loadtests.faults.scene import Scene


class Fault(NamedTuple):
    inject: Callable[[Scene], str]
    hides_callbacks: bool = False  # Whether it stops callbacks where Seckill cannot see that.
    is_local: bool = False  # Whether other sales must notice nothing.
    is_at_the_socket: bool = False  # Whether it aims at the web server itself, not through nginx.
    topology: Callable[[redis_groups.Servers], None] = redis_groups.single


def both(first: Fault, second: Fault) -> Fault:
    """The second strikes before the first is recovered from."""

    def inject(scene: Scene) -> str:
        proofs = f"{first.inject(scene)}; {second.inject(scene)}"
        return "; ".join(dict.fromkeys(proofs.split("; ")))

    return Fault(inject)


FAULTS = {
    "web-killed": Fault(processes.kill_web),
    "web-killed-before-push": Fault(processes.kill_web_before_its_push),
    "web-frozen": Fault(processes.freeze_web),
    "worker-killed": Fault(processes.kill_worker),
    "beat-killed": Fault(processes.kill_beat),
    "postgres-killed": Fault(postgres_faults.kill_postgres),
    "redis-killed": Fault(redis_faults.kill_redis),
    "redis-frozen": Fault(redis_faults.freeze_redis),
    "redis-emptied": Fault(redis_faults.empty_redis),
    "emptied-after-click": Fault(waiting_buyers.empty_redis_after_a_click),
    "emptied-under-room": Fault(waiting_buyers.empty_redis_under_a_waiting_room),
    "redis-older-copy": Fault(older_copies.restore_an_older_copy),
    "older-copy-sold-out": Fault(older_copies.bring_back_sold_units),
    "older-copy-retries": Fault(older_copies.forget_the_winners),
    "older-copy-settings": Fault(older_copies.undo_the_operators_changes),
    "older-copy-campaign": Fault(campaigns.race_across_a_rollback),
    "redis-full": Fault(redis_faults.fill_redis),
    "redis-evicting": Fault(redis_faults.evict_keys),
    "broker-emptied": Fault(redis_faults.empty_broker),
    "column-added": Fault(postgres_faults.add_a_column),
    "sale-row-held": Fault(postgres_faults.hold_the_sales_row, is_local=True),
    "head-row-held": Fault(postgres_faults.hold_the_sales_head, is_local=True),
    "flood": Fault(floods.flood, is_local=True, is_at_the_socket=True),
    "false-credentials": Fault(floods.flood_as_staff, is_local=True, is_at_the_socket=True),
    "bodies-stalled": Fault(floods.stall_bodies, is_local=True, is_at_the_socket=True),
    "downloads-stalled": Fault(floods.stall_downloads, is_local=True, is_at_the_socket=True),
    "shop-slow": Fault(partners.slow_the_shop, is_local=True),
    "provider-frozen": Fault(partners.freeze_the_provider, is_local=True),
    "offer-killed": Fault(entries.kill_an_offer),
    "draw-killed": Fault(entries.kill_a_draw),
    "ended-sale-too-large": Fault(redis_faults.lose_a_large_ended_sale, is_local=True),
    "sentinel-failover": Fault(redis_faults.lose_primary, topology=redis_groups.sentinel),
    "replica-behind": Fault(older_copies.promote_a_lagging_replica, topology=redis_groups.sentinel),
    "cluster-primary-killed": Fault(redis_faults.lose_primary, topology=redis_groups.cluster),
}
FAULTS |= {
    f"{first}+{second}": both(FAULTS[first], FAULTS[second])
    for first, second in [
        ("redis-emptied", "postgres-killed"),
        ("postgres-killed", "web-killed"),
        ("beat-killed", "redis-killed"),
    ]
}
