"""A workflow as users write it."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from fluxo.expressions import RESERVED_NAMES
from fluxo.schema import specs
from fluxo.schema.problems import Path, Problem, unknown
from runs.workflows.steps import MAX_NESTING, Step, placed

_MAX_STEPS = 200
_RULES = {
    "minimum": "minimum",
    "maximum": "maximum",
    "pattern": "pattern",
    "min_length": "minLength",
    "max_length": "maxLength",
    "choices": "enum",
}
_RESERVED = {name.casefold() for name in RESERVED_NAMES}
Number = Annotated[Decimal, WithJsonSchema({"type": "number"})]


class Parameter(specs.Spec):
    type: Annotated[specs.Identifier, specs.Hint(choices="types")]
    default: Annotated[Any, specs.Hint(widget="value")] = None
    optional: bool = Field(False, description="May be left out although it has no default.")
    minimum: Number | None = None
    maximum: Number | None = None
    pattern: str | None = Field(None, description="A regular expression that text must match.")
    min_length: int | None = Field(None, ge=0)
    max_length: int | None = Field(None, ge=0)
    choices: list[Annotated[Any, specs.Hint(widget="value")]] | None = Field(None, min_length=1)

    @property
    def required(self) -> bool:
        return self.default is None and not self.optional

    @property
    def json_schema(self) -> dict[str, Any]:
        rules = {
            keyword: rule for name, keyword in _RULES.items() if (rule := getattr(self, name)) is not None
        }
        return {"$ref": self.type, **rules}


class FormField(specs.Spec):
    parameter: Annotated[specs.Identifier, specs.Hint(choices="parameters")]
    label: specs.Label | None = None
    help: str | None = None
    widget: Literal["textarea", "select", "radio"] | None = Field(
        None, description="By default it follows the type."
    )
    max_size: specs.Size | None = Field(None, description="For a file; 5MB by default.")


def _field_or_name(value: Any) -> Any:
    return {"parameter": value} if isinstance(value, str) else value


class StartForm(specs.Spec):
    title: specs.Label | None = None
    description: Annotated[str, specs.Hint(long=True)] | None = None
    fields: list[Annotated[FormField, BeforeValidator(_field_or_name)]] = Field(
        [], description="By default, every parameter."
    )


class Content(specs.Spec):
    """The part of a workflow that a version freezes."""

    parameters: dict[specs.Identifier, Parameter] = Field(
        {}, description="What a trigger or a form hands over. Steps read one as {Name}."
    )
    form: StartForm | None = Field(None, title="Start form")
    steps: list[Step] = Field(min_length=1, max_length=_MAX_STEPS)
    on_failure: list[Step] = Field([], description="Run once after the last attempt, with {Run.error}.")
    output: specs.Structure = Field(None, description="Templates, filled in when the run succeeds.")

    def placed_steps(self) -> Iterator[tuple[Path, Step]]:
        """Yield every step at any depth, with its place."""
        yield from placed(self.steps, ("steps",))
        yield from placed(self.on_failure, ("on_failure",))

    def _step_problems(self) -> Iterator[Problem]:
        seen = set()
        for place, step in self.placed_steps():
            if step.name.casefold() in seen:
                yield Problem((*place, "name"), f'Another step is named "{step.name}".')
            seen.add(step.name.casefold())
            if step.steps and len(place) // 2 == MAX_NESTING + 1:
                yield Problem(place, f"Blocks nest at most {MAX_NESTING} deep.")
        if len(list(placed(self.steps, ()))) > _MAX_STEPS:
            yield Problem(("steps",), f"A workflow has at most {_MAX_STEPS} steps, those in blocks included.")

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        problems = [
            Problem(("parameters", name), f"A parameter cannot be named {name}: references use that name.")
            for name in self.parameters
            if name.casefold() in _RESERVED
        ]
        problems += self._step_problems()
        problems += [
            Problem(("form", "fields", index), unknown("parameter", field.parameter, self.parameters))
            for index, field in enumerate(self.form.fields if self.form else ())
            if field.parameter not in self.parameters
        ]
        if problems:
            raise specs.invalid(*problems)
        return self


class WorkflowSpec(Content):
    name: specs.Label | None = Field(None, description="For people; by default the slug.")
    active: bool = Field(True, description="An inactive workflow is not started.")
    publish: bool = Field(True, description="Publish changes when saving; otherwise they stay in the draft.")
    several_triggers: bool = Field(False, description="Allow more than one trigger per environment.")
