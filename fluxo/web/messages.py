"""Requests and responses as ASGI messages."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.http import HttpResponse

from fluxo import jsontext
from fluxo.schema.problems import Problem
from fluxo.schema.types import MAX_ERRORS

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]

JSON = "application/json"
PLAIN_TEXT = "text/plain; charset=utf-8"
WITHOUT_BODY = (204, 205, 304)


def headers_of(scope: Scope) -> dict[str, str]:
    """Return the headers by their names in lower case. The values of a repeated name are joined."""
    found: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        found[name] = f"{found[name]}{'; ' if name == 'cookie' else ','}{value}" if name in found else value
    return found


def start_message(status: int, headers: Sequence[tuple[str, str]]) -> dict[str, Any]:
    encoded = [(name.encode("latin-1"), value.strip().encode("latin-1")) for name, value in headers]
    return {"type": "http.response.start", "status": status, "headers": encoded}


def body_message(body: bytes, *, more: bool = False) -> dict[str, Any]:
    return {"type": "http.response.body", "body": body, "more_body": more}


async def disconnected(receive: Receive) -> None:
    """Return when the caller has hung up."""
    while (await receive())["type"] != "http.disconnect":
        pass


@dataclass(slots=True)
class Response:
    """A whole response, which costs much less to make than Django's."""

    status: int
    body: bytes = b""
    content_type: str = PLAIN_TEXT
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def json(cls, status: int, problems: Sequence[Problem] = (), **body: Any) -> "Response":
        if problems:
            body["errors"] = [problem.as_json() for problem in problems[:MAX_ERRORS]]
        return cls(status, jsontext.encode(body), JSON)

    @classmethod
    def error(cls, status: int, message: str, **body: Any) -> "Response":
        return cls.json(status, [Problem((), message)], **body)

    def for_django(self) -> HttpResponse:
        return HttpResponse(self.body, self.content_type, self.status, headers=self.headers)

    async def send(self, send: Send) -> None:
        fixed = (("Content-Type", self.content_type), ("X-Content-Type-Options", "nosniff"))
        await send(start_message(self.status, (*fixed, *self.headers.items())))
        await send(body_message(self.body))
