from fluxo.schema import specs
from runs.actions.base import Action, Output, StepContext, actions


@actions.register
class Log(Action):
    name, label, effect = "log", "Write a message in the run", "none"
    result_fields = "message"

    class Settings(specs.Spec):
        message: specs.LongTemplate

    def execute(self, step: StepContext) -> Output:
        return {"message": step.text(step.settings.message)}
