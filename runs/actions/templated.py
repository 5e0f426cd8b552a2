"""Settings of a fixed type, such as a duration, that may also be given as a template."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import AfterValidator, TypeAdapter, ValidationError

from fluxo.expressions import show
from runs.actions.base import StepContext, StepError


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _read(kind: Any, value: Any) -> Any:
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ").rstrip(".") + ".") from None


@dataclass(frozen=True)
class OrTemplate:
    """Annotates a `Structure`: a plain value is checked on saving, a template once it is filled in."""

    kind: Any

    def _check(self, value: Any) -> Any:
        if not (isinstance(value, str) and "{" in value):
            _read(self.kind, value)
        return value

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return AfterValidator(self._check).__get_pydantic_core_schema__(source, handler)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {**_adapter(self.kind).json_schema(), "x-widget": "or_template"}


def filled_in(step: StepContext, name: str) -> Any:
    """Return the value of a setting that is annotated with `OrTemplate`, or None if it has none."""
    metadata = type(step.settings).model_fields[name].metadata
    kind = next(each.kind for each in metadata if isinstance(each, OrTemplate))
    if (value := step.value(getattr(step.settings, name))) is None:
        return None
    try:
        return _read(kind, value)
    except ValueError as error:
        raise StepError(f"`{name}` came out as {show(step.mask(value))}. {error}") from None
