from datetime import UTC
from typing import Self

from pydantic import Field, model_validator

from fluxo.expressions import as_moment, show
from fluxo.schema import specs
from runs.actions.base import Action, Output, Pause, StepContext, StepError, actions


@actions.register
class Wait(Action):
    name, label, effect = "wait", "Wait", "none"
    result_fields = "until"

    class Settings(specs.Spec):
        during: specs.Duration | None = Field(None, alias="for")
        until: specs.Template | None = Field(None, description="A date or a time, such as {Order.ships_at}.")

        @model_validator(mode="after")
        def _one_of_them(self) -> Self:
            if (self.during is None) == (self.until is None):
                raise ValueError("Give either `for` or `until`.")
            return self

    def execute(self, step: StepContext) -> Output | Pause:
        if step.settings.during:
            until = step.scope.now + step.settings.during
        elif not (until := as_moment(value := step.value(step.settings.until), step.scope.zone)):
            raise StepError(f"`until` is {show(step.mask(value))}, which is not a date or a time.")
        output = {"until": until}
        return Pause(until.astimezone(UTC), output) if until > step.scope.now else output
