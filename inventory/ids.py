"""Connects idgen to the settings."""

from django.conf import settings

from idgen import IdGenerator
from idgen.lease import REGISTRY_KEY
from inventory.store.shards import shards_at


def new_id_generator() -> IdGenerator:
    registry = shards_at(settings.LEASE_REDIS)
    return IdGenerator(
        lambda: registry.client(REGISTRY_KEY),
        layout=settings.SECKILL_ID_LAYOUT,
        datacenter=settings.SECKILL_ID_DATACENTER,
        worker=settings.SECKILL_ID_WORKER,
    )
