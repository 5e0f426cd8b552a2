"""Gives data that is all text, as XML and forms are, the shape that a type asks for.

What cannot be converted stays as it is, so that the type's own check names it.
"""

import re
from decimal import Decimal
from functools import cached_property
from typing import Any

from fluxo.schema.types import Part, Types
from fluxo.xmltext import TEXT

_NUMBER = re.compile(r"[+-]?(?:[0-9]{1,1000}(?:\.[0-9]{0,1000})?|\.[0-9]{1,1000})(?:[eE][+-]?[0-9]{1,3})?")
_BOOLEANS = {"true": True, "1": True, "on": True, "false": False, "0": False, "off": False}
_KINDS = {str: "string", bool: "boolean", int: "integer", Decimal: "number", type(None): "null"}
_SCALARS = frozenset(("string", "number", "integer", "boolean"))


class Shape:
    """What some schemas ask of one value, all their alternatives together."""

    def __init__(self, types: Types, parts: list[Part]) -> None:
        self._types, self._parts = types, types.expanded(parts)
        schemas = [part.schema for part in self._parts]
        self.kinds = {kind for schema in schemas for kind in kinds_in(schema)}
        self._names = {name for schema in schemas for name in schema.get("properties", ())}
        self._required = {name for schema in schemas for name in schema.get("required") or ()}
        self._is_formatted = any("format" in schema for schema in schemas)
        self._fields: dict[str | None, Shape] = {}

    @classmethod
    def of(cls, types: Types, schema: dict[str, Any]) -> "Shape":
        return cls(types, [Part(schema, schema)])

    def _field(self, name: str) -> "Shape":
        key = name if name in self._names else None  # so that callers' names take no memory
        if key not in self._fields:
            below = [
                Part(schema.get("properties", {}).get(key, schema.get("additionalProperties")), root)
                for schema, root in self._parts
            ]
            self._fields[key] = Shape(self._types, below)
        return self._fields[key]

    @cached_property
    def _element(self) -> "Shape":
        return Shape(self._types, [Part(schema.get("items"), root) for schema, root in self._parts])

    def give(self, value: Any) -> Any:
        if value is None or not self.kinds:
            return value
        if "array" in self.kinds and (isinstance(value, list) or self.kinds <= {"array", "null"}):
            return self._list(value)
        if isinstance(value, dict):
            if "object" in self.kinds:
                return self._object(value)
            return self.give(value.get(TEXT, "")) if is_leaf(value) else value
        return self._text(value) if isinstance(value, str) else value

    def _list(self, value: Any) -> list[Any]:
        if isinstance(value, dict):
            value = self._unwrapped(value)
        elements = value if isinstance(value, list) else [] if is_blank(value) else [value]
        # A list of lists gets no further level, or a type that is a list of itself would never end.
        nests = "array" in self._element.kinds
        return [each if nests and each is value else self._element.give(each) for each in elements]

    def _unwrapped(self, value: dict[str, Any]) -> Any:
        """Return the list in `<Lines><Line/><Line/></Lines>`, or in a form's `Lines[1]` and `Lines[2]`."""
        if value and all(name.isdecimal() and len(name) < 10 for name in value):
            return [value[name] for name in sorted(value, key=int)]
        children, element = [name for name in value if not name.startswith("@")], self._element
        if len(children) != 1 or children[0] == TEXT or element._names & value.keys():
            return value
        inner = value[children[0]]
        inner = inner if isinstance(inner, list) else [inner]
        holds_records = element._names and (TEXT in element._names or isinstance(inner[0], dict))
        return inner if holds_records or element.kinds & _SCALARS else value

    def _object(self, value: dict[str, Any]) -> dict[str, Any]:
        shaped = {name: self._field(name).give(each) for name, each in value.items()}
        return {name: each for name, each in shaped.items() if not self._is_left_empty(name, each)}

    def _is_left_empty(self, name: str, value: Any) -> bool:
        """An optional field that is nil, or an empty number, boolean or date, is the same as none."""
        field = self._field(name)
        if name in self._required or not field.kinds:
            return False
        if value is None:
            return "null" not in field.kinds
        return is_blank(value) and ("string" not in field.kinds or field._is_formatted)

    def _text(self, value: str) -> Any:
        text, kinds = value.strip(), self.kinds
        if "string" in kinds and not self._is_formatted:
            return value
        if not text and "null" in kinds:
            return None
        if kinds & {"integer", "number"} and _NUMBER.fullmatch(text):
            number = Decimal(text)
            is_whole = text.lstrip("+-").isdecimal() or ("number" not in kinds and number == int(number))
            return int(number) if is_whole else number
        if "boolean" in kinds and text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
        if "object" in kinds and "string" not in kinds and (not text or TEXT in self._names):
            return self._object({TEXT: value}) if text and "object" not in self._field(TEXT).kinds else {}
        return text if "string" in kinds else value


def is_blank(value: Any) -> bool:
    return isinstance(value, str) and not value.strip()


def is_leaf(element: dict[str, Any]) -> bool:
    """Return whether it has attributes and text, but no children."""
    return all(name.startswith("@") or name == TEXT for name in element)


def kinds_in(schema: dict[str, Any]) -> set[str]:
    if named := schema.get("type"):
        return {named} if isinstance(named, str) else set(named)
    values = [schema["const"]] if "const" in schema else schema.get("enum", ())
    implied = {kind for key, kind in (("properties", "object"), ("items", "array")) if key in schema}
    return implied | {_KINDS[type(value)] for value in values if type(value) in _KINDS}
