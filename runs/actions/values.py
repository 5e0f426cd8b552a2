"""Actions that only compute."""

from collections.abc import Iterator
from typing import Any

from pydantic import ConfigDict, Field, model_validator

from fluxo.core.catalog import Catalog
from fluxo.schema import specs
from fluxo.schema.problems import Problem
from runs.actions.base import Action, Output, StepContext, StepError, actions

_STEP_KEYS = ("for_each", "on_error", "fail_if")  # those that nobody would call a value


@actions.register
class Set(Action):
    name, label, effect = "set", "Compute values", "none"
    gives_its_settings = True

    class Settings(specs.Spec):
        model_config = ConfigDict(extra="allow")
        __pydantic_extra__: dict[str, specs.Structure] = Field(init=False)

        @model_validator(mode="before")
        @classmethod
        def _known_keys_only(cls, data: Any) -> Any:
            """Any name is known here, and null is a value like any other."""
            return {} if data is None else data

    def check(self, settings: Any, catalog: Catalog, environment: str | None) -> Iterator[Problem]:
        for name in () if environment else (each for each in _STEP_KEYS if each in settings.model_extra):
            said = "Under `with`, this only names a value. As the step's own key, it goes beside `with`."
            yield Problem((name,), said, is_warning=True)

    def execute(self, step: StepContext) -> Output:
        return dict(step.compact_value(step.settings.model_extra))


@actions.register
class Fail(Action):
    name, label, effect = "fail", "Fail with a message", "none"

    class Settings(specs.Spec):
        message: specs.LongTemplate

    def execute(self, step: StepContext) -> Output:
        raise StepError(step.text(step.settings.message))
