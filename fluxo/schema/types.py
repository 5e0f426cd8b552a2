"""Types are JSON Schemas. They refer to each other by name, and never make Fluxo fetch a URL."""

import itertools
import string
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import jsonschema_rs

from fluxo import jsontext
from fluxo.schema.problems import Path, Problem, Refused, unknown

MAX_ERRORS = 100
FORMAT_EXAMPLES = {
    "date": "2027-01-31",
    "date-time": "2027-01-31T12:00:00Z",
    "time": "12:00:00Z",
    "duration": "P1D",
    "email": "name@example.com",
    "hostname": "example.com",
    "uri": "https://example.com/",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uuid": "0f8fad5b-d9cb-469f-a165-70867728950e",
}
_BASE = "fluxo://types/"
_LONGEST_MESSAGE = 300
_VALUES_CHECKED_IN_FULL = 10_000
_HOLD_DATA = ("const", "default", "enum", "examples")
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")


OPEN = "x-open"  # marks a schema whose fields are known to be only some of them


def record(names: str, **typed: dict[str, Any]) -> dict[str, Any]:
    """Return the schema of an object with these fields; those in `names` can hold anything."""
    return {"type": "object", "properties": {name: {} for name in names.split()} | typed}


_FILE = record("name content_type size inline content_base64 content_omitted")
BUILT_IN: dict[str, dict[str, Any]] = {
    "Text": {"type": "string"},
    "Number": {"type": "number"},
    "Integer": {"type": "integer"},
    "Boolean": {"type": "boolean"},
    "Date": {"type": "string", "format": "date"},
    "DateTime": {"type": "string", "format": "date-time"},
    "Any": {},
    "File": {**_FILE, "required": ["name"]},
    "Email": record(
        "message_id subject from from_name to cc date unread text html headers content_omitted",
        attachments={"type": "array", "items": _FILE},
    ),
    "FeedItem": record(
        "id title link summary content author published categories enclosures content_omitted"
    ),
    "FileChange": record(
        "change id name path old_path mime_type size modified content_base64 content_omitted"
    ),
}


def read_schema(data: Any) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise Refused("A type is a JSON Schema, such as {type: object, properties: {...}}.")
    schema = dict(jsontext.normalise(data))
    try:
        jsonschema_rs.meta.validate(schema)
    except jsonschema_rs.ValidationError as error:
        raise Refused(
            Problem(tuple(error.instance_path), f"This is not valid JSON Schema: {error.message}.")
        ) from None
    except (jsonschema_rs.ReferencingError, ValueError):
        raise Refused(Problem(("$schema",), "This is not a JSON Schema draft that Fluxo knows.")) from None
    return schema


class Checker:
    def __init__(self, validator: jsonschema_rs.Validator) -> None:
        self._validator = validator

    def problems(self, value: Any, *path: str | int) -> list[Problem]:
        if self._validator.is_valid(value):
            return []
        found = (problem for error in self._errors(value) for problem in _problems(error, path))
        return list(itertools.islice(found, MAX_ERRORS))

    def _errors(self, value: Any) -> Iterator[jsonschema_rs.ValidationError]:
        # The library builds every error before it gives the first, and a million stop the process for a minute.
        if jsontext.encode(value).count(b",") < _VALUES_CHECKED_IN_FULL:
            yield from self._validator.iter_errors(value)
            return
        try:
            self._validator.validate(value)
        except jsonschema_rs.ValidationError as error:
            yield error


def _problems(error: jsonschema_rs.ValidationError, prefix: Path) -> Iterator[Problem]:
    path, details = (*prefix, *error.instance_path), error.kind.as_dict()
    if error.kind.name == "required":
        yield Problem((*path, str(details["property"])), "This is required.")
    elif error.kind.name == "additionalProperties":
        yield from (Problem((*path, name), "The type does not allow this.") for name in details["unexpected"])
    else:
        example = FORMAT_EXAMPLES.get(str(details["format"])) if error.kind.name == "format" else None
        yield Problem(path, shortened(error.message) + (f". Write it as {example}." if example else "."))


def shortened(message: str) -> str:
    """Shorten a message, since the value that it quotes can be of any length."""
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= 2 * half else f"{message[:half]}…{message[-half:]}"


class Part(NamedTuple):
    """A schema, with the one that its `#/...` references start from."""

    schema: Any
    root: Any


class Types:
    """The types of one organization."""

    def __init__(self, own: dict[str, dict[str, Any]]) -> None:
        self.schemas = BUILT_IN | own

    def __contains__(self, name: str) -> bool:
        return name in self.schemas

    def checker(self, schema: dict[str, Any]) -> Checker:
        """Return a validator for a schema that may refer to these types, as in `{$ref: Shipment}`."""
        return Checker(
            jsonschema_rs.validator_for(
                _with_uris(schema),
                base_uri=_BASE + "-",
                retriever=self._retrieve,
                validate_formats=True,
                pattern_options=jsonschema_rs.RegexOptions(),  # linear time
            )
        )

    def _retrieve(self, uri: str) -> Any:
        if (name := unquote(uri.removeprefix(_BASE))) not in self.schemas:
            raise ValueError("Fluxo never fetches a schema")
        return _with_uris(self.schemas[name])

    def problems_in(self, schema: dict[str, Any]) -> list[Problem]:
        strangers = [
            Problem(path, unknown("type", name, self.schemas) + " Fluxo never fetches a schema.")
            for path, name in referred(schema)
            if name not in self.schemas
        ]
        try:
            self.checker(schema)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            return strangers or [Problem((), f"This schema cannot be used: {str(error).splitlines()[0]}.")]
        return []

    def resolve(self, schema: Any) -> dict[str, Any]:
        """Follow references to whole types. Anything else that is referred to counts as unknown: {}."""
        seen = set()
        while isinstance(schema, dict) and isinstance(name := schema.get("$ref"), str) and name not in seen:
            seen.add(name)
            schema = self.schemas.get(name, {})
        return schema if isinstance(schema, dict) else {}

    def expanded(self, parts: list[Part], alternatives: int | None = None) -> list[Part]:
        """Return these schemas and all that they refer to or combine, with a limit on `anyOf` and `oneOf`."""
        found: dict[int, Part] = {}
        waiting = parts[::-1]
        while waiting:
            schema, root = part = waiting.pop()
            if not isinstance(schema, dict) or id(schema) in found:
                continue
            found[id(schema)] = part
            either = [*schema.get("anyOf", [])[:alternatives], *schema.get("oneOf", [])[:alternatives]]
            waiting += [Part(each, root) for each in reversed([*schema.get("allOf", ()), *either])]
            if isinstance(reference := schema.get("$ref"), str):
                waiting.append(self._referred_to(reference, root))
        return list(found.values())

    def _referred_to(self, reference: str, root: Any) -> Part:
        name, _, pointer = unquote(reference).partition("#")
        schema = root = self.schemas.get(name) if name else root
        for step in pointer.split("/")[1:]:
            within = {str(n): each for n, each in enumerate(schema)} if isinstance(schema, list) else schema
            schema = (
                within.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(within, dict) else None
            )
        return Part(schema, root)

    def lacks(self, schema: Any, path: Path) -> str | None:
        """Return a warning if `path` names a field that the schema does not list."""
        for step in path:
            schema = self.resolve(schema)
            if isinstance(step, int):
                schema = schema.get("items")
            elif properties := schema.get("properties"):
                is_open = schema.get(OPEN)
                schema = next(
                    (own for name, own in properties.items() if name.casefold() == step.casefold()), None
                )
                if schema is None:
                    return None if is_open else unknown("field", step, properties)
            else:
                break
        return None


def with_references(schema: Any, change: Callable[[str], str]) -> Any:
    """Return a copy in which each `$ref` is changed."""
    if isinstance(schema, list):
        return [with_references(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    changed = dict(schema)
    for key, value in schema.items():
        if key == "$ref" and isinstance(value, str):
            changed[key] = change(value)
        elif key in _BY_NAME and isinstance(value, dict):
            changed[key] = {name: with_references(each, change) for name, each in value.items()}
        elif key not in _HOLD_DATA:
            changed[key] = with_references(value, change)
    return changed


def as_uri(reference: str) -> str:
    """Encode a type's name for a URI, which allows fewer characters."""
    return quote(reference, safe=string.punctuation)


def _with_uris(schema: Any) -> Any:
    return with_references(schema, as_uri)


def referred(schema: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Yield the names of the types that a schema refers to, each with its place."""
    if isinstance(schema, list):
        for index, item in enumerate(schema):
            yield from referred(item, (*path, index))
    elif isinstance(schema, dict):
        for key, value in schema.items():
            if key == "$ref" and isinstance(value, str):
                if name := value.partition("#")[0]:
                    yield (*path, key), name
            elif key in _BY_NAME and isinstance(value, dict):
                for name, inner in value.items():
                    yield from referred(inner, (*path, key, name))
            elif key not in _HOLD_DATA:
                yield from referred(value, (*path, key))
