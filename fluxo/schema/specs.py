"""Building blocks of settings models. The file, the console and the API all check input with these."""

import re
from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from typing import Annotated, Any, TypeVar
from zoneinfo import available_timezones

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, WithJsonSchema
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from fluxo import expressions, jsontext
from fluxo.schema.problems import Path, Problem, Refused, unknown

S = TypeVar("S", bound="Spec")
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_SIZES = {"GB": 1024**3, "MB": 1024**2, "KB": 1024, "B": 1}
_KEYS_NAMED = 4
_LONGEST = timedelta(days=36500)
_MESSAGES = {
    "missing": "This is required.",
    "string_type": "This must be text; put it in quotes.",
    "dict_type": "This must be a map of names to values.",
    "model_type": "This must be a map of names to values.",
    "list_type": "This must be a list.",
}


class Spec(pydantic.BaseModel):
    """Settings as users write them. An unknown key is refused, with the nearest known one."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        if isinstance(data, str | int | list):
            raise ValueError(cls._not_a_map(data))
        if not isinstance(data, dict):
            return {} if data is None else data
        known = _keys(cls)
        if problems := list(_misplaced_keys(cls, data)):
            raise invalid(*problems)
        # `key:` with nothing behind it means the same as leaving it out.
        given = {key: value for key, value in data.items() if value is not None}
        # Errors in a default would be placed under the field's Python name, which users never see.
        return {"with": None} | given if "with" in known else given

    @classmethod
    def _not_a_map(cls, given: Any) -> str:
        keys = [field.alias or name for name, field in cls.model_fields.items()][:_KEYS_NAMED]
        return f"This must be a map of names to values{', with keys such as ' * bool(keys)}{', '.join(keys)}."

    @classmethod
    def _model_of_with(cls, data: dict[str, Any]) -> "type[Spec] | None":
        """Return the model of the settings under `with`, if this one has such a key."""
        return None

    @classmethod
    def read(cls: type[S], data: Any) -> S:
        try:
            return cls.model_validate(data)
        except pydantic.ValidationError as error:
            raise Refused(*map(_problem, error.errors())) from None

    def data(self) -> dict[str, Any]:
        """Return the shortest way to write these settings."""
        dumped = self.model_dump(by_alias=True, exclude_defaults=True)
        return dict(jsontext.normalise(dumped))


@cache
def _keys(spec: type[Spec]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in spec.model_fields.items())


def _misplaced_keys(spec: type[Spec], data: dict[Any, Any]) -> Iterator[Problem]:
    """Yield the unknown keys, and those on the wrong side of `with`."""
    known, inner = _keys(spec), spec._model_of_with(data)
    settings = _keys(inner) if inner else frozenset()
    for key in (key for key in data if key not in known):
        said = "This key goes under `with`." if key in settings else unknown("key", str(key), known)
        yield Problem((key,), said)
    given = data.get("with")
    if inner and isinstance(given, dict) and inner.model_config.get("extra") == "forbid":
        for key in (key for key in given if key in known and key not in settings):
            yield Problem(("with", key), "This key goes beside `with`, not under it.")


def invalid(*problems: Problem) -> pydantic.ValidationError:
    """Make the error that a validator raises when the problems lie at paths below it."""
    details = [
        InitErrorDetails(
            type=PydanticCustomError("fluxo", "{text}", {"text": problem.message}),
            loc=problem.path,
            input=None,
        )
        for problem in problems
    ]
    return pydantic.ValidationError.from_exception_data("settings", details)


def _problem(error: ErrorDetails) -> Problem:
    message = _MESSAGES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    path = tuple(step for step in error["loc"] if step != "[key]")
    return Problem(path, message if message.endswith((".", "?")) else f"{message}.")


class Hint:
    """Tells the console how to edit a field: `widget=` or `choices=` (a section, such as "workflows")."""

    def __init__(self, **hints: Any) -> None:
        self.hints = {f"x-{name}": value for name, value in hints.items()}

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {**handler(schema), **self.hints}


def read_duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    found = re.fullmatch(r"([0-9]{1,9}) ?([smhd])", value.strip()) if isinstance(value, str) else None
    seconds = int(found[1]) * _UNITS[found[2]] if found else 0
    if not 0 < seconds <= _LONGEST.total_seconds():
        raise ValueError("Write a duration as 30s, 5m, 2h or 7d, from a second to a hundred years.")
    return timedelta(seconds=seconds)


def write_duration(duration: timedelta) -> str:
    seconds = int(duration.total_seconds())
    return next(f"{seconds // size}{unit}" for unit, size in _UNITS.items() if seconds % size == 0)


def _read_size(value: Any) -> int:
    if not (found := re.fullmatch(r"([0-9]{1,12}) ?([KMG]?B)?", str(value).strip().upper())):
        raise ValueError("Write a size as a number of bytes, or as 500KB or 5MB.")
    return int(found[1]) * _SIZES[found[2] or "B"]


def write_size(size: int) -> str:
    return next(f"{size // factor}{unit}" for unit, factor in _SIZES.items() if size % factor == 0)


def _name(value: str) -> str:
    if not re.fullmatch(r"[^\W_][\w -]{0,99}", value) or value != value.rstrip():
        raise ValueError(
            "A name has up to 100 letters, digits, spaces, - and _, and starts with a letter or digit."
        )
    return value


def _slug(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", value):
        raise ValueError(
            "A slug has up to 100 plain letters, digits, - and _, and starts with a letter or digit."
        )
    return value


def _identifier(value: str) -> str:
    if not re.fullmatch(r"[^\W\d][\w-]{0,99}", value):
        raise ValueError("This name is used in references: letters, digits, - and _ only, a letter first.")
    return value


@cache
def zone_names() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime"})


def _zone(value: str) -> str:
    if value not in zone_names():
        raise ValueError(unknown("time zone", value, zone_names()))
    return value


def _host(pattern: str) -> str:
    if not pattern or "/" in pattern or pattern.count(":") == 1:
        raise ValueError("Write the host alone, such as erp.example.com or *.example.com.")
    return pattern


def _label(value: str) -> str:
    if "\0" in value:
        raise ValueError("This cannot hold a NUL character.")
    return value


def _expression(value: str) -> str:
    return expressions.parse(value).source


def _template(value: str) -> str:
    return expressions.parse_template(value).source


def _structure(value: Any) -> Any:
    list(expressions.references_in(value))
    return value


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Write a number here, such as 4.")
    return value


def _one_or_more(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def templates(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yield what the template fields of a settings model hold, each with its field."""
    model: Any = type(value)
    for name, field in model.model_fields.items():
        held, here = getattr(value, name), (*path, field.alias or name)
        if isinstance(held, Spec):
            yield from templates(held, here)
        elif name in _template_fields(model):
            yield here, held
    yield from (((*path, name), held) for name, held in (value.model_extra or {}).items())


def references(value: Any, path: Path = ()) -> Iterator[tuple[Path, expressions.Reference]]:
    """Yield the references in the template fields of a settings model, each with its field."""
    for here, held in templates(value, path):
        yield from ((here, reference) for reference in expressions.references_in(held))


@cache
def _template_fields(spec: type[Spec]) -> frozenset[str]:
    fields = spec.model_fields.items()
    return frozenset(name for name, field in fields if _holds_templates((field.annotation, *field.metadata)))


def _holds_templates(annotations: tuple[Any, ...]) -> bool:
    return any(
        annotation in (_TEMPLATE, _STRUCTURE)
        or _holds_templates((*getattr(annotation, "__args__", ()), *getattr(annotation, "__metadata__", ())))
        for annotation in annotations
    )


def syntax_of(mark: Any) -> str | None:
    """Say how a value is read whose annotation has this mark: as an "expression", as "template"s, or not at all."""
    return "expression" if mark == _EXPRESSION else "template" if mark in (_TEMPLATE, _STRUCTURE) else None


_EXPRESSION = AfterValidator(_expression)
_TEMPLATE, _STRUCTURE = AfterValidator(_template), AfterValidator(_structure)
OneOrMore = BeforeValidator(_one_or_more)
NoBoolean = BeforeValidator(_no_boolean)  # for a number, which would take true as 1

Name = Annotated[str, AfterValidator(_name)]
Slug = Annotated[str, AfterValidator(_slug)]
Identifier = Annotated[str, AfterValidator(_identifier)]
Label = Annotated[str, Field(max_length=200), AfterValidator(_label)]
Zone = Annotated[str, AfterValidator(_zone), Hint(choices="timezones")]
Expression = Annotated[str, _EXPRESSION, Hint(widget="expression")]
Template = Annotated[str, _TEMPLATE, Hint(widget="template")]
LongTemplate = Annotated[str, _TEMPLATE, Hint(widget="template", long=True)]
Structure = Annotated[Any, _STRUCTURE, Hint(widget="structure")]
Secret = Annotated[str, Field(min_length=1, repr=False), Hint(widget="secret")]
Hosts = Annotated[list[Annotated[str, AfterValidator(_host)]], OneOrMore]
CredentialName = Annotated[Name, Hint(choices="credentials")]
Duration = Annotated[
    timedelta,
    BeforeValidator(read_duration),
    PlainSerializer(write_duration),
    WithJsonSchema({"type": "string", "examples": ["30s, 5m, 2h, 7d"]}),
]
Size = Annotated[
    int,
    BeforeValidator(_read_size),
    PlainSerializer(write_size),
    WithJsonSchema({"type": "string", "examples": ["500KB, 5MB"]}),
]


class Rate(Spec):
    """At most `times` within any `per`."""

    times: Annotated[int, Field(ge=1, le=10_000), NoBoolean]
    per: Duration

    @classmethod
    def _not_a_map(cls, given: Any) -> str:
        found = re.fullmatch(r"([0-9]{1,5}) *(?:/|per) *([0-9]{0,9}) *([smhd])[a-z]*", str(given))
        times, per = (found[1], f"{found[2] or 1}{found[3]}") if found else (2, "1s")
        return f"Write a rate as {{times: {times}, per: {per}}}."
