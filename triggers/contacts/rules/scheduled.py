"""A rule that goes through all contacts, or an audience, at set times.

Each time is one trigger run and one job. A batch's events commit with the job's cursor, so a pass that
is cut short goes on where it was.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from fluxo.core.models import Job
from fluxo.schema.problems import Conflict
from fluxo.work import jobs
from triggers.contacts import reading
from triggers.contacts.channels import AudienceName
from triggers.contacts.models import SCHEDULE_QUEUE
from triggers.contacts.rules import absence, prefilter
from triggers.contacts.rules.base import InChannel, Rule, channel_of
from triggers.kinds.timer import CatchUp
from triggers.models import Cause, Trigger, TriggerRun, TriggerRunStatus, Verdict
from triggers.pipeline import Actor, Firing, Incoming, Plan, fire, plan_of
from triggers.spec.events import planned_id
from triggers.spec.kinds import Absence, Due, Question

_SWITCHED_OFF_PAUSE = timedelta(seconds=5)


def _job_name(trigger_run: TriggerRun) -> str:
    return f"contacts:{trigger_run.key}"


class ContactSchedule(Rule):
    name, label, schedule = "contact_schedule", "Schedule over contacts", "required"
    makes_ids = True
    description = "Goes through a channel's contacts, or an audience, at set times."

    class Settings(CatchUp, InChannel):
        audience: AudienceName | None = Field(None, description="By default all contacts of the channel.")

    def on_schedule(self, plan: Plan, times: list[Due]) -> list[Firing]:
        missed = []
        for due in times:
            if reason := plan.settings.why_missed(plan, due):
                event = Incoming(
                    None,
                    planned_id(plan.trigger.slug, due.time),
                    time=due.time,
                    verdict=Verdict.MISSED,
                    reason=reason,
                )
                missed.append(
                    Firing(plan, plan.new_trigger_run(Cause.SCHEDULE, {"planned": due.time}), [event])
                )
            else:
                _begin(plan, Cause.SCHEDULE, due.time)
        return missed

    def start_now(self, plan: Plan, actor: Actor) -> TriggerRun:
        return _begin(plan, Cause.BY_HAND, timezone.now(), actor)

    @transaction.atomic
    def retry(self, plan: Plan, trigger_run: TriggerRun, actor: Actor) -> TriggerRun | None:
        """Continue a failed pass after the last contact that it decided."""
        if not absence.is_pass(trigger_run):
            return None
        trigger_run = TriggerRun.objects.select_for_update().get(key=trigger_run.key)
        if trigger_run.status not in (TriggerRunStatus.FAILED, TriggerRunStatus.ABORTED):
            raise Conflict(f"This trigger run is {trigger_run.status}, so there is nothing to retry.")
        trigger_run.status = TriggerRunStatus.WAITING
        trigger_run.note(f"{actor.name} asked to go on.")
        _enqueue(trigger_run)
        return trigger_run

    def abort(self, plan: Plan, trigger_run: TriggerRun) -> None:
        Job.objects.filter(only=_job_name(trigger_run)).delete()

    def mismatch(self, plan: Plan, event: Incoming) -> str | None:
        if event.contact is None:
            return "a missed time has no contact; Start now goes through the contacts"
        if (audience := plan.settings.audience) and audience not in event.contact["audiences"]:
            return f"the contact is not in the audience {audience}"
        return None

    def sample(self, plan: Plan, item: Any, contact_id: str | None) -> list[Incoming]:
        (event,) = super().sample(plan, None, contact_id)
        if event.contact and not contact_id and plan.settings.audience:
            event.contact["audiences"] = [plan.settings.audience]
        return [event]

    def explain_absence(self, plan: Plan, question: Question) -> Absence | None:
        return absence.of_pass(plan, question)

    def concerned(
        self, organization_id: int, triggers: QuerySet[Trigger], question: Question
    ) -> Iterable[int]:
        return absence.concerned(organization_id, triggers, question)


@transaction.atomic
def _begin(plan: Plan, cause: Cause, planned: datetime, actor: Actor | None = None) -> TriggerRun:
    progress = {
        "planned": planned.isoformat(),
        "over": _over(plan),
        "checked": 0,
        "matched": 0,
        "after": None,
    }
    trigger_run = plan.new_trigger_run(cause, progress, actor)
    trigger_run.status = TriggerRunStatus.WAITING
    _enqueue(trigger_run)
    return trigger_run


def _over(plan: Plan) -> dict[str, str | None]:
    return {"channel": plan.settings.channel, "audience": plan.settings.audience}


def _enqueue(trigger_run: TriggerRun) -> None:
    trigger_run.save()
    payload = {"trigger_run": trigger_run.key}
    jobs.enqueue(Pass.name, payload, group=trigger_run.trigger_id, only=_job_name(trigger_run))


@jobs.register
class Pass(jobs.Handler):
    name, queue = "contact_schedule", SCHEDULE_QUEUE

    def run(self, job: Job) -> None:
        if not settings.ENABLE_TRIGGER_EVALUATION:
            jobs.postpone(job, timezone.now() + _SWITCHED_OFF_PAUSE)
            return
        trigger_run = TriggerRun.objects.get(key=job.payload["trigger_run"])
        stopped = self._go_through(job, trigger_run)
        counts = "Contacts checked: {checked:,}; matched: {matched:,}.".format(**trigger_run.received)
        trigger_run.status = TriggerRunStatus.ABORTED if stopped else TriggerRunStatus.SUCCEEDED
        trigger_run.note(f"Stopped, since {stopped}. {counts}" if stopped else counts)
        with jobs.holding(job):
            trigger_run.save(update_fields=["status", "log"])
            jobs.finish(job)

    def _go_through(self, job: Job, trigger_run: TriggerRun) -> str | None:
        """Decide about each contact, and return why the pass stopped early, if it did."""
        progress, plan = trigger_run.received, plan_of(trigger_run.trigger_id)
        if (stopped := _reason_to_stop(plan, trigger_run)) or not (channel := channel_of(plan)):
            return stopped or "its channel was removed"
        planned, trigger_run.status = datetime.fromisoformat(progress["planned"]), TriggerRunStatus.RUNNING
        for batch, cursor in reading.batches(channel, plan.settings.audience, progress["after"]):
            plan = plan_of(trigger_run.trigger_id)
            if stopped := _reason_to_stop(plan, trigger_run):
                return stopped
            events = [Incoming(None, time=planned, contact=each.values) for each in batch]
            kept = [events[at] for at in prefilter.Prefilter(events).undecided(plan, range(len(events)))]
            firing = Firing(plan, trigger_run, kept, keeps_non_matches=False)
            with jobs.holding(job):
                prefilter.count_prefiltered({plan.trigger.pk: len(batch) - len(kept)})
                fire([firing] if kept else [])
                progress["checked"] += len(batch)
                progress["matched"] += len(firing.decisions)
                progress["after"] = cursor
                trigger_run.save(update_fields=["status", "received"])
        return None

    def give_up(self, job: Job, reason: str) -> None:
        if trigger_run := TriggerRun.objects.filter(key=job.payload["trigger_run"]).first():
            trigger_run.fail(reason)
            trigger_run.save(update_fields=["status", "log"])


def _reason_to_stop(plan: Plan, trigger_run: TriggerRun) -> str | None:
    if plan.trigger.removed_at:
        return "the rule was removed"
    if not plan.trigger.enabled and trigger_run.cause != Cause.BY_HAND:
        return "the rule was disabled"
    return None if trigger_run.received["over"] == _over(plan) else "its channel or audience was changed"
