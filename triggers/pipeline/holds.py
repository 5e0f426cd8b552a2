"""Held runs: starting them when they are due or their turn comes, early by hand, or not at all."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from fluxo.db import bulk, payloads
from fluxo.schema.problems import Conflict
from fluxo.work import base, queues
from fluxo.work.batches import BatchWork
from runs import control
from runs.executor import hooks
from runs.models import Run, Workflow
from triggers.models import Event, Hold, Verdict
from triggers.pipeline import loading, policies, records, tallies
from triggers.pipeline.cases import Case
from triggers.pipeline.decisions import Decision, Ending
from triggers.pipeline.drafts import run_row
from triggers.pipeline.facts import Facts
from triggers.pipeline.plans import plan_of
from triggers.spec.events import Incoming

_BROKEN_PAUSE = timedelta(minutes=1)


class DueHolds(BatchWork):
    task, group, payloads, max_rows = (
        "fluxo.evaluate",
        "trigger",
        ("given", "event__item", "event__payload__data"),
        200,
    )

    def _due(self) -> QuerySet[Hold]:
        return Hold.objects.filter(due_at__lte=timezone.now())

    def is_due(self) -> bool:
        return self._due().order_by("due_at").values_list("pk").first() is not None

    def rows(self) -> QuerySet[Hold]:
        # Naming the triggers keeps the planner from walking all the holds that are not due.
        triggers = list(self._due().values_list("trigger", flat=True).distinct())
        return self._due().filter(trigger__in=triggers).order_by("trigger_id", "due_at", "event_id")

    def write(self, keys: Sequence[UUID], group: int) -> None:
        _release(keys)

    def set_aside(self, key: UUID, error: Exception) -> None:
        Hold.objects.filter(pk=key).update(due_at=timezone.now() + _BROKEN_PAUSE)


base.register(DueHolds(queues.HELD_RUNS))


def _locked(keys: Sequence[UUID], facts: Facts) -> list[Hold]:
    """Lock the subjects, then read the holds again: until then anyone could have ended them."""
    holds = Hold.objects.filter(pk__in=keys)
    loading.load_subjects(facts, set(holds.values_list("subject_key", flat=True)), lock=True)
    return list(holds.order_by("-in_line", "planned_at", "event"))


@transaction.atomic
def _release(keys: Sequence[UUID], by: str | None = None) -> list[Decision]:
    facts = Facts()
    holds, now = _locked(keys, facts), timezone.now()
    holds = [hold for hold in holds if by or (hold.due_at and hold.due_at <= now)]
    limited = {
        hold.subject_key: hold.trigger_id
        for hold in holds
        if hold.in_line or plan_of(hold.trigger_id).spec.concurrency
    }
    loading.count_unfinished(facts, limited)
    rows = Event.objects.prefetch_related("trigger_run").in_bulk([hold.pk for hold in holds])
    payloads.preload([*holds, *rows.values()])
    workflows = Workflow.objects.in_bulk({hold.workflow_id for hold in holds})
    cases, decisions, runs = _cases(list(rows.values()), now, by_hand=bool(by)), [], []
    for hold in holds:
        row, case = rows[hold.pk], cases[hold.pk]
        if row.contact_key and not case.event.contact:
            decision = Decision(case).stop(
                "recheck", Verdict.CANCELLED, "Cancelled: the contact no longer exists."
            )
        else:
            decision = policies.decide_due(case, hold, workflows[hold.workflow_id], facts)
        policies.remember_due(decision, hold, facts)
        decisions.append(decision)
        if by:
            row.trace.append({"stage": "hold", "passed": True, "detail": f"{by} asked to start it early."})
        row.verdict, row.reason, row.run = decision.verdict, decision.reason, decision.run
        if decision.verdict != Verdict.HELD:
            row.trace += decision.trace
        if decision.run:
            runs.append(records.started(decision, run_row(decision, row.trigger_run, row), hold.subject_key))
    waiting = [hold for hold in holds if rows[hold.pk].verdict == Verdict.HELD]
    bulk.update(waiting, ["in_line", "due_at"])
    bulk.update([rows[hold.pk] for hold in waiting], ["reason"])
    control.start(runs)
    counts = records.conclude([row for row in rows.values() if row.verdict != Verdict.HELD])
    loading.save_subjects(facts, list(facts.subjects))
    records.call_next(limited)
    tallies.add(counts)
    return decisions


def _cases(rows: list[Event], now: datetime, by_hand: bool) -> dict[UUID, Case]:
    by_trigger: dict[int, dict[UUID, Incoming]] = defaultdict(dict)
    for row in rows:
        by_trigger[row.trigger_id][row.key] = Incoming.of(row)
    cases: dict[UUID, Case] = {}
    for trigger, events in by_trigger.items():
        plan = plan_of(trigger)
        if plan.spec.recheck and (ids := {event.contact["id"] for event in events.values() if event.contact}):
            today = plan.kind.current_contacts(plan, ids)
            events = {
                key: replace(event, contact=event.contact and today.get(event.contact["id"]))
                for key, event in events.items()
            }
        cases |= {key: Case(plan, event, now, by_hand=by_hand, key=key) for key, event in events.items()}
    return cases


def start_early(key: UUID, actor: str) -> Decision:
    if not (decisions := _release([key], by=actor)):
        raise Conflict("This event's run is not held any more.")
    return decisions[0]


@transaction.atomic
def cancel(key: UUID, actor: str) -> None:
    facts = Facts()
    if not (holds := _locked([key], facts)):
        raise Conflict("This event's run is not held any more.")
    hold = holds[0]
    facts.subjects[hold.subject_key].end_hold(hold)
    loading.save_subjects(facts, [hold.subject_key])
    reason = f"Cancelled by {actor} at {plan_of(hold.trigger_id).clock(timezone.now())}."
    tallies.add(records.end_holds([Ending(hold, Verdict.CANCELLED, reason)]))


@hooks.on_retried
@hooks.on_finished
def make_room(runs: list[Run]) -> None:
    if slots := {run.slot: run.group for run in runs if run.slot}:
        loading.load_subjects(Facts(), slots, lock=True)
        records.call_next(slots)
