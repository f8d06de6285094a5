"""The gate, DRF and payment callbacks all parse JSON here, so they refuse the same bodies."""

import json

from inventory.common.errors import Code, Problem

MAX_NESTING = 32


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
