"""What an operator can do to a trigger or a trigger run, from the console and the API alike."""

from django.db import transaction

from fluxo.core.definitions.apply import apply, editing
from fluxo.schema.problems import Conflict
from triggers.insight import replay
from triggers.models import Trigger, TriggerRun, TriggerRunStatus
from triggers.pipeline import Actor, plan_of

_UNFINISHED = (TriggerRunStatus.WAITING, TriggerRunStatus.RUNNING)


def set_enabled(trigger: Trigger, enabled: bool, actor: str) -> None:
    with editing():
        trigger.refresh_from_db()
        apply(
            trigger.organization,
            {"triggers": {trigger.slug: trigger.definition | {"enabled": enabled}}},
            actor=actor,
        )
    trigger.refresh_from_db()


def start_now(trigger: Trigger, actor: Actor) -> TriggerRun:
    plan = plan_of(trigger.pk)
    return plan.kind.start_now(plan, actor)


def retry(trigger_run: TriggerRun, actor: Actor) -> TriggerRun:
    if trigger_run.status in (TriggerRunStatus.SUCCEEDED, TriggerRunStatus.RUNNING):
        raise Conflict(f"This trigger run is {trigger_run.status}, so there is nothing to retry.")
    plan = plan_of(trigger_run.trigger_id)
    if plan.trigger.removed_at:
        raise Conflict("Its trigger was removed.")
    return plan.kind.retry(plan, trigger_run, actor) or replay.replay_trigger_run(trigger_run, actor)


@transaction.atomic
def abort(trigger_run: TriggerRun, actor: Actor) -> TriggerRun:
    plan = plan_of(trigger_run.trigger_id)
    if trigger_run.status in _UNFINISHED:
        plan.kind.abort(plan, trigger_run)  # first, since a worker locks its job before its trigger run
    trigger_run = TriggerRun.objects.select_for_update().get(key=trigger_run.key)
    if trigger_run.status not in _UNFINISHED:
        raise Conflict(f"This trigger run has ended ({trigger_run.status}), so it cannot be aborted.")
    trigger_run.status = TriggerRunStatus.ABORTED
    trigger_run.note(f"Aborted by {actor.name}.")
    trigger_run.save(update_fields=["status", "log"])
    return trigger_run
