"""Adds to the OpenAPI document what drf-spectacular cannot find in DRF's views.

These hooks add the refusals and the webhooks.
"""

import json
from collections.abc import Iterable
from typing import Any

from inventory.common.errors import Code
from orders import outbox
from seckill.gate.payments import PREFIX

_PROBLEM = {
    "type": "object",
    "required": ["status", "code", "title"],
    "properties": {
        "status": {"type": "integer"},
        "code": {"type": "string", "enum": [code.value for code in Code]},
        "title": {"type": "string"},
        "detail": {"type": "string"},
        "limit": {"enum": ["sale", "campaign"], "description": "Of `limit_reached`: whose it was."},
        "errors": {
            "type": "object",
            "description": "By field, a list of messages. "
            "A nested field has its own such object, or a list of them.",
            "additionalProperties": {
                "anyOf": [
                    {"type": "array", "items": {}},
                    {"type": "object", "additionalProperties": {}},
                ]
            },
        },
    },
}


def add_problems(result: dict[str, Any], **_: object) -> dict[str, Any]:
    result["components"]["schemas"]["Problem"] = _PROBLEM
    content = {"application/problem+json": {"schema": _reference("Problem")}}
    refusals = {
        "4XX": {"description": "Refused.", "content": content},
        "503": {"description": Code.UNAVAILABLE.message, "content": content},
    }
    for path in result["paths"].values():
        for operation in path.values():
            operation["responses"] |= refusals
    return result


def say_what_is_optional(result: dict[str, Any], **_: object) -> dict[str, Any]:
    schemas = result["components"]["schemas"]
    for name in ("Sale", "Variant", "Order", "Payment"):  # An answer has all of these fields.
        schemas[name]["required"] = sorted(schemas[name]["properties"])
    # Generators of clients take a field with a `default` for a required one, so it is put in words.
    for name in filter(lambda name: name.endswith("Request"), schemas):
        for field in schemas[name]["properties"].values():
            if "default" in field:
                words = f"The default is {json.dumps(field.pop('default'))}."
                field["description"] = f"{field.get('description', '')} {words}".strip()
    del schemas["PaymentFactsRequest"]["required"]  # That depends on the callback's type.
    return result


def add_webhooks(result: dict[str, Any], **_: object) -> dict[str, Any]:
    """OpenAPI 3.0 has no `webhooks`, so they go under the extension that its tools read."""
    schemas = result["components"]["schemas"]

    def event_with(types: Iterable[str], data: object) -> dict[str, Any]:
        own = {"type": {"type": "string", "enum": list(types)}, "data": data}
        return schemas["Event"] | {"properties": schemas["Event"]["properties"] | own}

    of_no_order = {"id": {"type": "string"}, "payment": _reference("Payment")}
    schemas["SaleEvent"] = event_with(outbox.SALE_TYPES, _reference("PublicSale"))
    schemas["UnknownOrderEvent"] = event_with(
        outbox.TYPES, {"type": "object", "properties": of_no_order, "required": list(of_no_order)}
    )
    of_orders = [_reference("Event"), _reference("UnknownOrderEvent")]
    feed = schemas["PaginatedEventList"]["properties"]["results"]
    feed["items"] = {"anyOf": [*of_orders, _reference("SaleEvent")]}
    signature = result["paths"][f"{PREFIX}callback"]["post"]["parameters"]
    answers = {"2XX": {"description": "Received. Any other answer is tried again."}}
    result["x-webhooks"] = {}
    for name, summary in (outbox.TYPES | outbox.SALE_TYPES).items():
        schema = _reference("SaleEvent") if name in outbox.SALE_TYPES else {"anyOf": of_orders}
        body = {"content": {"application/json": {"schema": schema}}}
        post = {"parameters": signature, "requestBody": body, "responses": answers}
        result["x-webhooks"][name] = {"post": {"summary": summary, **post}}
    return result


def _reference(name: str) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{name}"}
