"""Form-encoded bodies as data that is all text. Brackets nest, as in `Lines[0][Quantity]=2`."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl

from fluxo.schema import bodies
from fluxo.schema.problems import Problem, Refused

MEDIA_TYPE = "application/x-www-form-urlencoded"
MAX_FIELDS = 50_000
TOO_MANY = f"The form has more fields than the limit of {MAX_FIELDS:,}."
_NESTED = re.compile(r"([^\[\]]+)(\[[^\[\]]*\](?:\[[^\[\]]*\]|\.[^\[\].]+)*+)")
_STEP = re.compile(r"\[([^\[\]]*)\]|\.([^\[\].]+)")


def read(body: bytes, charset: str | None = None) -> dict[str, Any]:
    if body.count(b"&") >= MAX_FIELDS:
        raise Refused(TOO_MANY)
    # A line break at the end is the editor's: one that belongs to a value is written %0A.
    text = bodies.decode(body, charset).rstrip("\r\n")
    if text.lstrip().startswith(("{", "<", '["', "[{")):
        raise Refused("The body is not a form. Send fields such as name=value&other=value.")
    try:
        pairs = parse_qsl(text, keep_blank_values=True, encoding=charset or "utf-8", errors="strict")
    except UnicodeError:
        raise Refused(bodies.not_in(charset)) from None
    return nested(pairs)


def nested(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        _put(fields, name, value)
    return {name: _finished(value) for name, value in fields.items()}


def _steps(name: str) -> list[str]:
    if "[" in name and name.count("[") + name.count(".") >= bodies.MAX_DEPTH:
        raise Refused(bodies.TOO_DEEP)
    if not (nested := _NESTED.fullmatch(name)):
        return [name]
    return [nested[1], *(bracketed or dotted for bracketed, dotted in _STEP.findall(nested[2]))]


def _put(fields: dict[str, Any], name: str, value: Any) -> None:
    """Add one form field. Until the data is finished, a field is a list of its values or a map of its parts."""
    steps = _steps(name)
    if "" in steps[1:-1]:
        raise Refused(Problem((name[:200],), "Number the elements of this list, as in Lines[0][Quantity]."))
    node: Any = fields
    for position, step in enumerate(steps, 1):
        step = str(len(node)) if position > 1 and not step else step
        wanted = list if position == len(steps) else dict
        if not isinstance(node := node.setdefault(step, wanted()), wanted):
            raise Refused(Problem((name[:200],), "This field is given both as a value and with parts."))
    node.append(value)


def _finished(node: list[Any] | dict[str, Any]) -> Any:
    if isinstance(node, list):
        return node if len(node) > 1 else node[0]
    if all(str(index) in node for index in range(len(node))):
        return [_finished(node[str(index)]) for index in range(len(node))]
    return {name: _finished(part) for name, part in node.items()}


def fields_of(data: Any, name: str = "") -> list[tuple[str, str]]:
    """Turn nested data back into form fields."""
    if isinstance(data, dict | list):
        parts = data.items() if isinstance(data, dict) else enumerate(data)
        return [
            field for key, part in parts for field in fields_of(part, f"{name}[{key}]" if name else str(key))
        ]
    return [(name, "" if data is None else str(data).lower() if isinstance(data, bool) else str(data))]
