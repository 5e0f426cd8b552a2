"""Requests and withdraws polls. A trigger has one job at most, and so one poll at a time."""

from contextlib import suppress

from django.db import transaction
from django.db.models import QuerySet

from fluxo.core.models import Job
from fluxo.schema.problems import Refused
from fluxo.work import jobs, periodic
from triggers.models import Cause, TriggerRun, TriggerRunStatus, TriggerState
from triggers.pipeline import Actor, Plan, plan_of
from triggers.polling import agents

HANDLER = "look"  # the stored name


def job_of(trigger_id: int) -> QuerySet[Job]:
    return Job.objects.filter(only=f"{HANDLER}:{trigger_id}")


def unfinished(trigger_id: int) -> TriggerRun | None:
    job = job_of(trigger_id).first()
    return TriggerRun.objects.filter(key=job.payload["trigger_run"]).first() if job else None


def why_idle(plan: Plan, *, by_hand: bool = False) -> str | None:
    """Return why the trigger does not poll: its items stay at the source until they can start something."""
    if plan.trigger.removed_at:
        return "the trigger was removed"
    if not plan.trigger.enabled and not by_hand:
        return "the trigger is disabled"
    if plan.routes and not any(route.workflow.active for route in plan.routes):
        return "none of its workflows is active"
    return None


def ask(plan: Plan, cause: Cause, actor: Actor | None = None) -> TriggerRun | None:
    """Request a poll, in a transaction. Returns None if one is waiting or running already."""
    trigger_id = plan.trigger.pk
    # Reading first never waits for the worker that has the job, which may be waiting for our own lock.
    if job_of(trigger_id).exists():
        return None
    trigger_run = plan.new_trigger_run(cause, actor=actor)
    payload = {"trigger_run": str(trigger_run.key), "by_hand": cause == Cause.BY_HAND}
    only = f"{HANDLER}:{trigger_id}"
    if not jobs.enqueue(HANDLER, payload, group=trigger_id, only=only, demands=plan.spec.demands):
        return None
    trigger_run.status = TriggerRunStatus.WAITING
    if missing := agents.missing(plan.spec.demands):
        trigger_run.note(missing)
        TriggerState.objects.filter(pk=trigger_id).update(waiting_for=missing)
    trigger_run.save(force_insert=True)
    return trigger_run


def ask_if_scheduled(plan: Plan) -> None:
    if plan.spec.schedule and not why_idle(plan):
        ask(plan, Cause.SCHEDULE)


def ask_by_hand(plan: Plan, actor: Actor) -> TriggerRun:
    """Request a poll, and return it or else the one that is waiting or running."""
    # A scheduled poll would be given up, which is not what Start now asks for.
    if why_idle(plan) and (job := job_of(plan.trigger.pk).first()) and not job.payload["by_hand"]:
        withdraw(plan.trigger.pk, f"{actor.name} started another poll in its place.")
    while True:
        if trigger_run := ask(plan, Cause.BY_HAND, actor) or unfinished(plan.trigger.pk):
            return trigger_run


def redirect(plan: Plan) -> None:
    """Apply the trigger's edited demands to the poll that is waiting."""
    job_of(plan.trigger.pk).filter(ready=True).update(demands=",".join(sorted(plan.spec.demands)))


def drop_job(trigger_id: int, only: TriggerRun | None = None) -> str | None:
    """Delete the poll's job, in a transaction, so that its worker cannot write. Returns its trigger run's key."""
    job = job_of(trigger_id).select_for_update().first()
    if job is None or (only and job.payload["trigger_run"] != str(only.key)):
        return None
    job.delete()
    TriggerState.objects.filter(pk=trigger_id).update(waiting_for="")
    return str(job.payload["trigger_run"])


def withdraw(trigger_id: int, why: str, only: TriggerRun | None = None) -> None:
    """Abort the poll that is waiting or running, in a transaction."""
    if key := drop_job(trigger_id, only):
        trigger_run = TriggerRun.objects.select_for_update().get(key=key)
        trigger_run.status = TriggerRunStatus.ABORTED
        trigger_run.note(why)
        trigger_run.save(update_fields=["status", "log"])


@periodic.sweep.add
def tend_polls_without_agent() -> None:
    """Update the polls that wait for an agent. No worker sees them, so nothing else notices a change."""
    unclaimed = Job.objects.filter(handler=HANDLER, ready=True).exclude(demands="")
    for job in list(unclaimed):
        missing = agents.missing(job.demands.split(","))
        outdated = TriggerState.objects.filter(pk=job.group).exclude(waiting_for=missing)
        idle = None
        with suppress(Refused):  # its kind is not installed here
            idle = why_idle(plan_of(job.group), by_hand=job.payload["by_hand"])
        if not idle and not outdated.exists():
            continue
        with transaction.atomic():
            if not unclaimed.select_for_update(skip_locked=True).filter(key=job.key).first():
                continue
            if idle:
                withdraw(job.group, f"The poll was given up: {idle}.")
            elif outdated.update(waiting_for=missing) and missing:
                trigger_run = TriggerRun.objects.get(key=job.payload["trigger_run"])
                trigger_run.status = TriggerRunStatus.WAITING
                trigger_run.note(missing)
                trigger_run.save(update_fields=["status", "log"])
