"""How a route of the gate is declared, and how it reads its body.

A route is a method with `@route`. It returns its answer, or a coroutine that goes on as a route
does. Only the purchase returns None, and sends its answer later with the others of its batch.

A body is one msgspec type, which both checks it and describes it in the OpenAPI document.
"""

from collections.abc import Callable, Coroutine, Iterator
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec

from inventory.common.errors import Code, Problem, invalid, invalid_fields
from inventory.common.ids import MAX_ID
from inventory.common.names import unknown_names
from inventory.common.text import is_storable
from inventory.models import MAX_NAME_LENGTH
from seckill.http.messages import Answer, Request, json_object

T = TypeVar("T")
Outcome = Answer | Coroutine[Any, Any, "Outcome"] | None
SALE, ORDER = "/api/v1/sales/{id}", "/api/v1/orders/{id}"
# One of the shop's own names. It may come as a number, and null stands for none.
Name = (
    Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)]
    | Annotated[int, msgspec.Meta(ge=-MAX_ID, le=MAX_ID)]
    | None
)


class Route(NamedTuple):
    method: str
    path: str  # It is a regular expression, in which a blank such as {id} stands for a number.
    name: str  # The metrics count its answers under this, if it has one.
    openapi: dict[str, Any]  # These go to `extend_schema`. Without any, it is not in the document.


class EmptyRequest(msgspec.Struct):
    pass


def route(method: str, path: str, name: str = "", **openapi: Any) -> Callable[[T], T]:
    """The method is called with the request, and the numbers in its path."""

    def mark(handler: Any) -> Any:
        handler.route = Route(method, path, name, openapi)
        return handler

    return mark


def handlers_of(routes: object) -> Iterator[Any]:
    """Finds the methods that are routes, of a class or of its instance."""
    members = (getattr(routes, name) for name in dir(routes) if not name.startswith("_"))
    return (each for each in members if hasattr(each, "route"))


async def read_body(request: Request, kind: type[T]) -> T:
    return parse_body(await request.body(), request.headers.get(b"content-type", b""), kind)


def parse_body(content: bytes, content_type: bytes, kind: Any) -> Any:
    sent = json_object(content, content_type)
    if errors := unknown_names(sent, kind.__struct_fields__):
        raise invalid_fields(errors)
    for name, value in sent.items():
        if isinstance(value, str) and not is_storable(value):
            raise invalid(name, "It has a character that cannot be stored.")
    try:
        return msgspec.convert(sent, kind)
    except msgspec.ValidationError as error:
        message, has_a_path, field = str(error).rpartition(" - at `$.")
        if not has_a_path:
            raise Problem(Code.INVALID_REQUEST, f"{error}.") from error
        raise invalid(field.rstrip("`"), f"{message}.") from error


def as_text(name: Name) -> str:
    return "" if name is None else str(name)
