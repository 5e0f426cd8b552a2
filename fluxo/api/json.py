"""JSON for the API, with every digit kept."""

from typing import IO, Any

from rest_framework import exceptions, parsers, renderers

from fluxo import jsontext
from fluxo.schema import bodies


class Renderer(renderers.BaseRenderer):
    media_type, format, charset = "application/json", "json", None

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None
    ) -> bytes:
        return b"" if data is None else jsontext.encode(data)


class Parser(parsers.BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        if (body := bodies.read_bytes(parser_context["request"]._request)) is None:
            raise TooLarge
        return bodies.read_json(body) if body else {}


class TooLarge(exceptions.APIException):
    status_code, default_detail = 413, bodies.TOO_LARGE
