"""Finds what a newer OpenAPI document takes away from the clients of an older one."""

_UPPER_BOUNDS = ("maximum", "maxLength", "maxItems")
_LOWER_BOUNDS = ("minimum", "minLength", "minItems")


def breaks(old, new):
    found = []
    for path, operations in old["paths"].items():
        for method, before in operations.items():
            after = new["paths"].get(path, {}).get(method)
            faults = _operation(_inline(before, old), _inline(after, new)) if after else ["is gone"]
            found += [f"{method.upper()} {path} {fault}" for fault in faults]
    return found


def _inline(node, document):
    """The node with each reference, alone or in a one-item `allOf`, replaced by its target."""
    if isinstance(node, list):
        return [_inline(item, document) for item in node]
    if not isinstance(node, dict):
        return node
    own = {key: _inline(value, document) for key, value in node.items() if key != "$ref"}
    if "$ref" in node:
        target = document["components"]["schemas"][node["$ref"].rpartition("/")[2]]
        return _inline(target, document) | own
    return own.pop("allOf")[0] | own if len(own.get("allOf", ())) == 1 else own


def _operation(old, new):
    if old["operationId"] != new["operationId"]:
        yield "has another operationId"
    if any(way not in new.get("security", [{}]) for way in old.get("security", [{}])):
        yield "takes other credentials"
    yield from _schema("parameters", _parameters(old), _parameters(new), is_sent=True)
    old_body, new_body = old.get("requestBody", {}), new.get("requestBody", {})
    if new_body.get("required") and not old_body.get("required"):
        yield "needs a body"
    yield from _content("body", old_body, new_body, is_sent=True)
    for status, answer in old["responses"].items():
        if status not in new["responses"]:
            yield f"{status} is gone"
        else:
            yield from _content(status, answer, new["responses"][status], is_sent=False)


def _parameters(operation):
    named = {f"{each['in']}:{each['name']}": each for each in operation.get("parameters", [])}
    return {
        "properties": {name: each["schema"] for name, each in named.items()},
        "required": [name for name, each in named.items() if each.get("required")],
    }


def _content(where, old, new, is_sent):
    for media_type, body in old.get("content", {}).items():
        after = new.get("content", {}).get(media_type, {}).get("schema")
        yield from _schema(where, body["schema"], after, is_sent)


def _schema(where, old, new, is_sent):
    """What a client sends must still be taken. What it reads must still be there."""
    if new is None:
        yield f"{where} is gone"
        return
    if "anyOf" in new and "anyOf" not in old:  # An answer has gained other forms after its first.
        new = new["anyOf"][0]
    for keyword in ("type", "format"):
        if old.get(keyword) != new.get(keyword):
            yield f"{where} has another {keyword}"
    if "enum" in new and not ("enum" in old and set(old["enum"]) <= set(new["enum"])):
        yield f"{where} lost a value"
    narrow, wide = (old, new) if is_sent else (new, old)
    if narrow.get("nullable") and not wide.get("nullable"):
        yield f"{where} changed whether it may be null"
    for name in set(wide.get("required", ())) - set(narrow.get("required", ())):
        yield f"{where}.{name} changed whether it is required"
    if is_sent:
        yield from _limits(where, old, new)
    for name, before in old.get("properties", {}).items():
        yield from _schema(f"{where}.{name}", before, new.get("properties", {}).get(name), is_sent)
    if "items" in old:
        yield from _schema(f"{where}[]", old["items"], new.get("items"), is_sent)
    if "oneOf" in old and any(choice not in new.get("oneOf", []) for choice in old["oneOf"]):
        yield f"{where} lost a choice"


def _limits(where, old, new):
    infinity = float("inf")
    tighter = [key for key in _UPPER_BOUNDS if new.get(key, infinity) < old.get(key, infinity)]
    tighter += [key for key in _LOWER_BOUNDS if new.get(key, -infinity) > old.get(key, -infinity)]
    tighter += [key for key in ("pattern",) if key in new and new[key] != old.get(key)]
    for key in tighter:
        yield f"{where} has a stricter {key}"
    if _default_of(old) and _default_of(old) != _default_of(new):
        yield f"{where} has another default"


def _default_of(schema):
    """A default may also be given in the description."""
    in_words = schema.get("description", "").partition("The default is ")[2].removesuffix(".")
    return str(schema.get("default", in_words.strip('"').replace("null", "none"))).lower()
