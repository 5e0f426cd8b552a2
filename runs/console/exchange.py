"""What one attempt sent and got back, as the template `runs/exchange.html` shows it."""

from contextlib import suppress
from typing import Any

from fluxo import jsontext
from fluxo.console import markup
from fluxo.decoding import is_too_deep
from runs.actions.base import actions
from runs.console.course import refusals_in
from runs.interpreter.limits import MAX_RESULT_DEPTH


def exchange(action: str | None, request: Any, result: Any, error: str | None) -> dict[str, Any]:
    """Take masked values. The markup is cut short, so a page never holds more than one whole result."""
    is_http = action == actions.own_name("http")
    return {
        "error": error,
        "refusals": refusals_in(result) if action == actions.own_name("email") else {},
        "sent": _request(request) if is_http and request else _plain(request),
        "got": _response(result) if is_http and isinstance(result, dict) and result else _plain(result),
    }


def _plain(value: Any) -> dict[str, Any] | None:
    return {"body": markup.data(value)} if value else None


def _request(request: dict[str, Any]) -> dict[str, Any]:
    body = request.get("body")  # a short secret can have masked a part of any key
    with suppress(jsontext.DecodeError, RecursionError):
        if body and isinstance(data := jsontext.loads(body), dict | list):
            body = body if is_too_deep(data, MAX_RESULT_DEPTH) else data
    return _message(f"{request.get('method')} {request.get('url')}", request.get("headers") or {}, body)


def _response(result: dict[str, Any]) -> dict[str, Any]:
    body = result.get("json")
    if body is None:
        body = result.get("text") or result.get("file")
    return _message(f"Status {result.get('status')}", result.get("headers") or {}, body)


def _message(line: str, headers: dict[str, str], body: Any) -> dict[str, Any]:
    listed = "\n".join(f"{name}: {value}" for name, value in headers.items())
    return {
        "line": line,
        "headers": markup.data(listed) if listed else None,
        "body": None if body is None else markup.data(body),
    }
