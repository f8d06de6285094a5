"""Adds to the OpenAPI document what drf-spectacular cannot find in DRF's views.

These hooks add the gate's routes, the refusals and the webhooks.
"""

from typing import Any

from inventory.common.errors import Code
from orders.events import outbox
from seckill.api.gate_schema import ROUTES
from seckill.gate.payments import PREFIX

_PROBLEM = {
    "type": "object",
    "required": ["status", "code", "title"],
    "properties": {
        "status": {"type": "integer"},
        "code": {"type": "string", "enum": [code.value for code in Code]},
        "title": {"type": "string"},
        "detail": {"type": "string"},
        "errors": {"type": "object", "description": "Messages by field."},
    },
}


def add_gate_routes(endpoints: list[Any]) -> list[Any]:
    return [*endpoints, *((path, path, method, view) for method, path, view in ROUTES)]


def add_problems(result: dict[str, Any], **_: object) -> dict[str, Any]:
    result["components"]["schemas"]["Problem"] = _PROBLEM
    for name in ("Sale", "Variant"):  # What a request may leave out, an answer always has.
        answer = result["components"]["schemas"][name]
        answer["required"] = sorted(answer["properties"])
    content = {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
    refusals = {
        "4XX": {"description": "Refused.", "content": content},
        "503": {"description": Code.UNAVAILABLE.message, "content": content},
    }
    for path in result["paths"].values():
        for operation in path.values():
            operation["responses"] |= refusals
    return result


def add_webhooks(result: dict[str, Any], **_: object) -> dict[str, Any]:
    """OpenAPI 3.0 has no `webhooks`, so they go under the extension that its tools read."""
    body = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Event"}}}}
    signature = result["paths"][f"{PREFIX}callback"]["post"]["parameters"]
    answers = {"2XX": {"description": "Received. Any other answer is tried again."}}
    post = {"parameters": signature, "requestBody": body, "responses": answers}
    result["x-webhooks"] = {
        name: {"post": {"summary": summary, **post}}
        for name, summary in (outbox.TYPES | outbox.SALE_TYPES).items()
    }
    return result
