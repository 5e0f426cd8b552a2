from datetime import timedelta
from typing import Literal

from django.conf import settings
from pydantic import Field

from fluxo.db.keys import short
from fluxo.schema import specs
from runs.models import Run
from triggers.models import Cause, Hold, TriggerRun, Verdict
from triggers.pipeline import Actor, Firing, Incoming, Plan, fire
from triggers.spec.events import planned_id
from triggers.spec.kinds import Due, Kind


class CatchUp(specs.Spec):
    catch_up: Literal["none", "latest", "all"] = Field(
        "none", description="Which of the times that passed while Fluxo was down are made up."
    )

    def why_missed(self, plan: Plan, due: Due) -> str | None:
        if (
            due.outage is None
            or self.catch_up == "all"
            or (self.catch_up == "latest" and due.is_last_of_outage)
        ):
            return None
        down = f"Fluxo was down from {plan.clock(due.outage.began)} to {plan.clock(due.outage.ended)}"
        return f"{plan.clock(due.time)} was missed: {down}, and catch_up is {self.catch_up}."


class Timer(Kind[Plan]):
    name, label, schedule = "timer", "Timer", "required"
    makes_ids = True
    description = "Starts a workflow at set times, or at an interval."

    class Settings(CatchUp):
        overlap: Literal["allow", "skip"] = Field(
            "allow", description="Whether to fire while its last run is unfinished."
        )

    def remembers_ids_for(self) -> timedelta:
        return timedelta(days=settings.FLUXO_HISTORY_DAYS)  # a schedule never returns to a time

    def on_schedule(self, plan: Plan, times: list[Due]) -> list[Firing]:
        firings, skips = [], plan.settings.overlap == "skip"
        blocker = _unfinished(plan) if skips else None
        for due in times:
            event = Incoming(None, planned_id(plan.trigger.slug, due.time), time=due.time)
            if reason := plan.settings.why_missed(plan, due):
                event.verdict, event.reason = Verdict.MISSED, reason
            elif blocker:
                event.verdict, event.reason = (
                    Verdict.OVERLAP,
                    f"{plan.clock(due.time)} was skipped: {blocker}, and overlap is skip.",
                )
            elif skips:
                blocker = f"{plan.clock(due.time)} had only just fired"
            firings.append(Firing(plan, plan.new_trigger_run(Cause.SCHEDULE, {"planned": due.time}), [event]))
        return firings

    def start_now(self, plan: Plan, actor: Actor) -> TriggerRun:
        firing = Firing(plan, plan.new_trigger_run(Cause.BY_HAND, actor=actor), [Incoming(None)])
        fire([firing])
        return firing.trigger_run


def _unfinished(plan: Plan) -> str | None:
    runs = Run.objects.filter(group=plan.trigger.pk, finished_at=None, parent_run=None)
    if keys := runs.values_list("key", flat=True)[:1]:
        return f"run {short(keys[0])} had not finished"
    return "an earlier run was still held" if Hold.objects.filter(trigger=plan.trigger).exists() else None
