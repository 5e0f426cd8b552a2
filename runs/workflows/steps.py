"""A step as users write it: an action or a block, with the keys that repeat it and handle its failure."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from fluxo.expressions import RESERVED_NAMES
from fluxo.schema import specs
from fluxo.schema.problems import Path, Problem
from runs.actions.base import actions

MAX_NESTING = 8
MAX_PARALLEL = 32
MAX_ELEMENTS = 10_000
_NO_ELEMENT_NAMES = {name.casefold() for name in (*RESERVED_NAMES, "Loop", "Result")}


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


def _list_or_template(value: Any) -> Any:
    if not (isinstance(value, list) or (isinstance(value, str) and "{" in value)):
        raise ValueError('Give a list, or a template in quotes that gives one, such as "{Order.lines}".')
    return value


ListTemplate = Annotated[specs.Structure, AfterValidator(_list_or_template), specs.Hint(widget="template")]


class Repeat(specs.Spec):
    """Rounds of a step, until a condition holds."""

    until: specs.Expression = Field(description="Tested after each round.")
    every: specs.Duration | None = Field(None, description="The pause between rounds.")
    max: Annotated[int, Field(ge=1, le=MAX_ELEMENTS), specs.NoBoolean] = Field(
        100, description="After this many rounds the step fails."
    )
    collect: ListTemplate | None = Field(None, description="A list from each round, joined into `collected`.")


class Step(specs.Spec):
    name: specs.Identifier = Field(description="Later steps read the result as {Steps.name}.")
    action: Annotated[str, AfterValidator(actions.check), specs.Hint(choices="actions")] | None = None
    settings: Annotated[Any, specs.Hint(settings_of="action")] = Field(
        None, alias="with", validate_default=True
    )
    when: specs.Expression | None = Field(None, description="Skip the step unless this holds.")
    retries: Annotated[Retries, BeforeValidator(_count_or_map), specs.Hint(shorthand="count")] | None = Field(
        None, description="By default 3."
    )
    for_each: ListTemplate | None = Field(None, description="Once per element of this list, which is {Each}.")
    element_name: specs.Identifier | None = Field(None, alias="as", description="Another name for {Each}.")
    parallel: Annotated[int, Field(ge=1, le=MAX_PARALLEL), specs.NoBoolean] = Field(
        1, description="How many elements, or else steps of the block, go at once."
    )
    repeat: Repeat | None = None
    on_error: Literal["fail", "continue"] = Field(
        "fail", description="Whether the run goes on after the last attempt."
    )
    fail_if: specs.Expression | None = Field(None, description="Fail for good if this holds of {Result}.")
    sensitive: bool = Field(False, description="Store the result encrypted, and show it to nobody.")
    steps: list["Step"] = Field([], description="Instead of an action: a block of steps.")

    @classmethod
    def _model_of_with(cls, data: dict[str, Any]) -> type[specs.Spec] | None:
        return action.Settings if (action := actions.get(str(data.get("action")))) else None

    @field_validator("settings")
    @classmethod
    def _of_the_action(cls, value: Any, info: ValidationInfo) -> Any:
        action = info.data.get("action")
        return actions[action].Settings.model_validate(value) if action else value

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if problems := list(self._disagreements()):
            raise specs.invalid(*problems)
        return self

    def _disagreements(self) -> Iterator[Problem]:
        if not (self.action or self.steps):
            yield Problem(("action",), "This is required, unless the step is a block of `steps`.")
        if self.steps:
            for key, value in (("action", self.action), ("with", self.settings), ("retries", self.retries)):
                if value is not None:
                    yield Problem((key,), f"A block of `steps` has no `{key}`: give it to a step inside.")
        if self.for_each is None and self.element_name:
            yield Problem(("as",), "This names the element of a `for_each`, and the step has none.")
        if self.for_each is None and self.parallel > 1 and not self.steps:
            yield Problem(("parallel",), "This needs `for_each`, or a block of `steps`.")
        if self.element_name and self.element_name.casefold() in _NO_ELEMENT_NAMES:
            yield Problem(
                ("as",), f"An element cannot be named {self.element_name}: references use that name."
            )


def stand_in(step: Any, place: Path) -> dict[str, Any]:
    """Return a step that does nothing, for the place of a wrong one. It keeps the name, which later steps read."""
    name = step.get("name") if isinstance(step, dict) else None
    return {"name": name or "-".join(map(str, place)), "action": actions.own_name("set")}


def placed(steps: Sequence[Step], place: Path) -> Iterator[tuple[Path, Step]]:
    """Yield these steps and all that they hold, in the order written, each with its place."""
    for index, step in enumerate(steps):
        yield (*place, index), step
        yield from placed(step.steps, (*place, index, "steps"))
