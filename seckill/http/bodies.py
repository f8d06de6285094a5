"""This module says how large a request's body may be.

Most routes take a small one, and a few take more.
"""

import re

from inventory.common.errors import Code, Problem

MAX_BODY_BYTES = 16 * 1024
# The first pattern that a path starts with counts. deploy/nginx.conf has the same sizes.
_LARGER_BODIES = {
    "/_edge/purchases/": 2**20,
    "/admin/inventory/goods/(add|[0-9]+/change)/": 16 * 2**20,
    "/admin/inventory/sale/import/": 16 * 2**20,
    "/admin/inventory/sale/": 2**20,
    "/admin/orders/order/block/": 2**20,
    "/api/v1/operator/buyers/block": 2**20,
    "/api/v1/operator/goods/[0-9]+/picture": 16 * 2**20,
    "/api/v1/operator/sales": 2**20,
    "/api/v1/payments/": 2**20,
}


def max_body_bytes(path: str) -> int:
    larger = (size for start, size in _LARGER_BODIES.items() if re.match(start, path))
    return next(larger, MAX_BODY_BYTES)


def too_large(limit: int) -> Problem:
    return Problem(Code.TOO_LARGE, f"This route takes at most {limit // 1024:,} KiB.")
