"""A workflow as users write it."""

from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_serializer,
    model_validator,
)

from fluxo.expressions import RESERVED_NAMES
from fluxo.schema import specs
from fluxo.schema.problems import Problem, unknown
from runs.actions.base import actions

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


class Retries(specs.Spec):
    """A number of further attempts, or a time during which to keep trying."""

    count: int | None = Field(None, ge=0, le=1000, description="Further attempts after a transient fault.")
    during: specs.Duration | None = Field(None, alias="for", description="Keep trying for this long.")

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.count is None) == (self.during is None):
            raise ValueError("Give a count, such as 5, or a time, such as {for: 24h}.")
        return self

    @model_serializer
    def _shortest(self) -> Any:
        return {"for": specs.write_duration(self.during)} if self.during else self.count


def _count_or_map(value: Any) -> Any:
    return value if isinstance(value, dict | Retries) else {"count": value}


class Step(specs.Spec):
    name: specs.Identifier = Field(description="Later steps read the result as {Steps.name}.")
    action: Annotated[str, AfterValidator(actions.check), specs.Hint(choices="actions")]
    settings: Annotated[Any, specs.Hint(settings_of="action")] = Field(
        None, alias="with", validate_default=True
    )
    when: specs.Expression | None = Field(None, description="Skip the step unless this holds.")
    retries: Annotated[Retries, BeforeValidator(_count_or_map), specs.Hint(shorthand="count")] | None = Field(
        None, description="By default 3."
    )

    @field_validator("settings")
    @classmethod
    def _of_the_action(cls, value: Any, info: ValidationInfo) -> Any:
        return actions[info.data["action"]].Settings.model_validate(value) if "action" in info.data else value


class Content(specs.Spec):
    """The part of a workflow that a version freezes."""

    parameters: dict[specs.Identifier, Parameter] = Field(
        {}, description="What a trigger or a form hands over. Steps read one as {Name}."
    )
    form: StartForm | None = Field(None, title="Start form")
    steps: list[Step] = Field(min_length=1, max_length=200)
    on_failure: list[Step] = Field([], description="Run once after the last attempt, with {Run.error}.")

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        problems = [
            Problem(("parameters", name), f"A parameter cannot be named {name}: references use that name.")
            for name in self.parameters
            if name.casefold() in _RESERVED
        ]
        seen = set()
        for key in ("steps", "on_failure"):
            for index, step in enumerate(getattr(self, key)):
                if step.name.casefold() in seen:
                    problems.append(Problem((key, index, "name"), f'Another step is named "{step.name}".'))
                seen.add(step.name.casefold())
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
