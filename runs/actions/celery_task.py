from functools import cache
from typing import Annotated

from celery import Celery
from django.conf import settings
from kombu.exceptions import OperationalError
from pydantic import AfterValidator, Field

from fluxo import jsontext
from fluxo.schema import specs
from runs.actions.base import Action, Output, StepContext, StepError, actions


def _not_fluxos(name: str) -> str:
    if name.lower().startswith(("fluxo.", "fluxo:", "celery.")):
        raise ValueError("This must belong to your own app: Fluxo's and Celery's own names are refused.")
    return name


OwnName = Annotated[str, Field(pattern=r"^[\w.:@/-]{1,200}$"), AfterValidator(_not_fluxos)]


@cache
def _users_app(broker: str) -> Celery:
    app = Celery("user", broker=broker, set_as_current=False, fixups=[])
    app.conf.broker_transport_options = {
        "socket_timeout": 10,
        "socket_connect_timeout": 5,
        "confirm_publish": True,
        "max_retries": 1,
    }
    return app


@actions.register
class CeleryTask(Action):
    name, label = "celery_task", "Hand over to your own Celery task"

    class Settings(specs.Spec):
        task: OwnName = Field(description="Such as shop.tasks.book.")
        queue: OwnName = "celery"
        kwargs: dict[str, specs.Structure] | None = Field(
            None, description="By default, the run's parameters."
        )

    def execute(self, step: StepContext) -> Output:
        if not settings.FLUXO_TASK_BROKER_URL:
            raise StepError(
                "No broker for your tasks is set up. The operator sets one in FLUXO_TASK_BROKER_URL."
            )
        kwargs = step.run.parameters if step.settings.kwargs is None else step.value(step.settings.kwargs)
        task_id = str(step.idempotency_key)
        try:
            _users_app(settings.FLUXO_TASK_BROKER_URL).send_task(
                step.settings.task,
                kwargs=jsontext.with_floats(kwargs),
                queue=step.settings.queue,
                task_id=task_id,
                retry=False,
            )
        except (OperationalError, OSError):
            raise StepError(
                "The broker in FLUXO_TASK_BROKER_URL could not be reached.", transient=True
            ) from None
        return {"task_id": task_id}
