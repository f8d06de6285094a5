"""How large a body may be, and how a JSON one is read: the same in the gate and in DRF."""

import json

from inventory.common.errors import Code, Problem

MAX_BODY_BYTES = 16 * 1024
MAX_NESTING = 32
# The first that a path starts with counts. deploy/nginx.conf has the same.
_LARGER_BODIES = {
    "/admin/inventory/sale/import/": 16 * 2**20,
    "/admin/inventory/sale/": 2**20,
    "/api/v1/operator/sales": 2**20,
    "/api/v1/payments/": 2**20,
}


def max_body_bytes(path: str) -> int:
    larger = (size for start, size in _LARGER_BODIES.items() if path.startswith(start))
    return next(larger, MAX_BODY_BYTES)


def too_large(limit: int) -> Problem:
    return Problem(Code.TOO_LARGE, f"This route takes at most {limit // 1024:,} KiB.")


def parse_json(body: bytes, content_type: str) -> dict:
    if content_type.partition(";")[0].strip().lower() != "application/json":
        raise Problem(Code.UNSUPPORTED_MEDIA_TYPE)
    too_deep = f"The body nests deeper than {MAX_NESTING} levels."
    try:
        document = json.loads(body)
    except ValueError as error:
        raise Problem(Code.INVALID_REQUEST, f"The body is not JSON: {error}") from error
    except RecursionError as error:
        raise Problem(Code.INVALID_REQUEST, too_deep) from error
    if not isinstance(document, dict):
        raise Problem(Code.INVALID_REQUEST, "The body must be a JSON object.")
    if len(body) > 2 * MAX_NESTING and _nests_past(document, MAX_NESTING):
        raise Problem(Code.INVALID_REQUEST, too_deep)
    return document


def _nests_past(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_nests_past(child, levels - 1) for child in children)
