"""Beat draws the raffles that are due, and offers free units to the entries that wait."""

import atexit
import functools

from idgen import IdGenerator
from inventory.common.ids import new_id_generator
from seckill.features.raffles.draw import draw_raffles
from seckill.features.raffles.offers import offer_units, wanted_variants


@functools.cache
def _ids() -> IdGenerator:
    ids = new_id_generator()
    ids.start()
    atexit.register(ids.close)
    return ids


def make_offers() -> None:
    """Beat leases a node number for order IDs only once it has units for an entry."""
    while wanted_variants().exists() and offer_units(_ids()):
        pass


JOBS = [(make_offers, 0.5), (draw_raffles, 1)]
