"""Actions that only compute."""

from typing import Any

from pydantic import ConfigDict, Field, model_validator

from fluxo.schema import specs
from runs.actions.base import Action, Output, StepContext, StepError, actions


@actions.register
class Set(Action):
    name, label, effect = "set", "Compute values", "none"

    class Settings(specs.Spec):
        model_config = ConfigDict(extra="allow")
        __pydantic_extra__: dict[str, specs.Structure] = Field(init=False)

        @model_validator(mode="before")
        @classmethod
        def _known_keys_only(cls, data: Any) -> Any:
            """Any name is known here, and null is a value like any other."""
            return {} if data is None else data

    def execute(self, step: StepContext) -> Output:
        return dict(step.compact_value(step.settings.model_extra))


@actions.register
class Fail(Action):
    name, label, effect = "fail", "Fail with a message", "none"

    class Settings(specs.Spec):
        message: specs.LongTemplate

    def execute(self, step: StepContext) -> Output:
        raise StepError(step.text(step.settings.message))
