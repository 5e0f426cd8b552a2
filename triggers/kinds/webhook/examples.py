"""A type from an example, as a start for editing."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from genson import SchemaBuilder

from fluxo import jsontext
from fluxo.schema import bodies
from fluxo.schema.problems import Refused
from triggers.kinds.webhook import xml
from triggers.kinds.webhook.calls import Call
from triggers.kinds.webhook.reading import reader_of
from triggers.pipeline import Plan

# With a plus, a leading zero or more digits than this, it is a telephone number or a code.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(\.[0-9]{1,15})?")
Names = tuple[str, ...]


def from_text(text: str) -> tuple[str, dict[str, Any]]:
    """Infer a type from an example, and a name if the example suggests one. Raises `Refused`."""
    text = text.lstrip("\ufeff \t\r\n")
    if not text.startswith("<"):
        return "", _type_of([bodies.read_json(text.encode())])
    root, data = xml.read(text)
    return re.sub(r"[^\w-]", "_", root), _type_of(_guessed([data]))


def from_call(plan: Plan, received: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the type of the call's items: of a batch, all elements together."""
    call = Call.recorded(received)
    events = reader_of(plan).read(call, received["signature"]).events
    if not (items := [event.item for event in events if event.item is not None]):
        try:  # it may be in another format than the webhook takes
            return from_text(received["body"])
        except Refused:
            raise Refused(events[0].reason or "This call has no data.") from None
    is_text = plan.settings.data_type != "json" or call.method == "GET"
    return min(plan.item_names, default=""), _type_of(_guessed(items) if is_text else items)


def _type_of(examples: list[Any]) -> dict[str, Any]:
    builder = SchemaBuilder(schema_uri=None)
    for example in jsontext.with_floats(examples):
        builder.add_object(example)
    return dict(_opened(builder.to_schema()))


def _opened(schema: dict[str, Any]) -> dict[str, Any]:
    """Let fields that are null in the example hold anything, since a null says nothing of their type."""
    if schema.get("type") == "null":
        return {}
    if "properties" in schema:
        schema["properties"] = {name: _opened(each) for name, each in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = _opened(schema["items"])
    return schema


def _values(value: Any, path: Names = ()) -> Iterator[tuple[Names, Any]]:
    yield path, value
    if isinstance(value, list):
        for element in value:
            yield from _values(element, path)
    elif isinstance(value, dict):
        for name, field in value.items():
            yield from _values(field, (*path, name))


def _guessed(items: list[Any]) -> list[Any]:
    """Infer a type from all-text data.

    A field is a list if it is repeated anywhere, and text if it is text anywhere.
    """
    values = [pair for item in items for pair in _values(item)]
    lists = {path for path, value in values if isinstance(value, list)}
    texts = {path for path, value in values if isinstance(value, str) and isinstance(_plain(value), str)}

    def one(value: Any, path: Names) -> Any:
        if isinstance(value, dict):
            return {name: field(each, (*path, name)) for name, each in value.items()}
        return _plain(value) if isinstance(value, str) and path not in texts else value

    def field(value: Any, path: Names) -> Any:
        if path not in lists:
            return one(value, path)
        return [one(each, path) for each in (value if isinstance(value, list) else [value])]

    return [field(item, ()) for item in items]


def _plain(text: str) -> Any:
    if number := _PLAIN_NUMBER.fullmatch(text):
        return Decimal(text) if number[1] else int(text)
    return {"true": True, "false": False}.get(text, text)
