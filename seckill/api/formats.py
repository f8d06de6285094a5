"""Makes DRF speak only JSON, and read it with the gate's parser, so that both refuse alike."""

from typing import IO, Any

from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser

from inventory.common.json_body import parse_json


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None
    ) -> Any:
        return parse_json(stream.read(), media_type or "")


class AlwaysJson(BaseContentNegotiation):
    """Ignores Accept, and leaves the Content-Type to the parser."""

    def select_parser(self, request: Any, parsers: Any) -> Any:
        return parsers[0]

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type
