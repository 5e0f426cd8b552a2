"""Held runs: starting them when they are due or their turn comes, early by hand, or not at all."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Prefetch, QuerySet
from django.utils import timezone

from fluxo.db import bulk, payloads
from fluxo.memo import Memo
from fluxo.schema.problems import Conflict
from fluxo.work import base, queues
from fluxo.work.batches import BatchWork
from runs import control
from runs.executor import hooks
from runs.models import Run, Workflow
from triggers.models import Event, Hold, TriggerRun, Verdict
from triggers.pipeline import loading, records, tallies
from triggers.pipeline.cases import Case
from triggers.pipeline.decisions import Decision, Ending
from triggers.pipeline.drafts import run_row
from triggers.pipeline.due import decide_due, remember_due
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

    def next_due_at(self) -> datetime | None:
        timed = Hold.objects.filter(due_at__isnull=False).order_by("due_at")
        return timed.values_list("due_at", flat=True).first()

    def rows(self) -> QuerySet[Hold]:
        # Naming the triggers keeps the planner from walking all the holds that are not due.
        triggers = list(self._due().values_list("trigger", flat=True).distinct())
        return self._due().filter(trigger__in=triggers).order_by("trigger_id", "due_at", "event_id")

    def write(self, keys: Sequence[UUID], group: int) -> int:
        return len(_release(keys))

    def set_aside(self, key: UUID, error: Exception) -> None:
        Hold.objects.filter(pk=key).update(due_at=timezone.now() + _BROKEN_PAUSE)


base.register(DueHolds(queues.HELD_RUNS))


def _locked(keys: Sequence[UUID], facts: Facts) -> list[Hold]:
    """Lock the subjects, then read the holds again: until then anyone could have ended them."""
    holds = Hold.objects.filter(pk__in=keys)
    loading.load_subjects(facts, set(holds.values_list("subject_key", flat=True)), lock=True)
    return list(holds)


def _by_run(holds: list[Hold]) -> list[list[Hold]]:
    """Group holds by the run that they would start, with the rest of their batches, in the order of their turns."""
    members = Hold.objects.filter(batch__in={hold.batch for hold in holds if hold.batch})
    complete = [*members, *(hold for hold in holds if not hold.batch)]
    runs = defaultdict(list)
    for hold in sorted(complete, key=lambda hold: (not hold.in_line, hold.planned_at, hold.pk)):
        runs[hold.run_key].append(hold)
    return list(runs.values())


@transaction.atomic
def _release(keys: Sequence[UUID], by: str | None = None) -> list[Decision]:
    facts = Facts()
    locked, now = _locked(keys, facts), timezone.now()
    groups = _by_run([hold for hold in locked if by or (hold.due_at and hold.due_at <= now)])
    holds = [hold for group in groups for hold in group]
    queueing = _load_queues(facts, holds)
    rows = _events_of(holds)
    workflows = Workflow.objects.in_bulk({hold.workflow_id for hold in holds})
    cases, decisions, runs = _cases(list(rows.values()), now, by_hand=bool(by)), [], []
    for group in groups:
        own = decide_due([(cases[hold.pk], hold) for hold in group], workflows[group[0].workflow_id], facts)
        remember_due(own, group, facts)
        decisions += own
        if last := next((decision for decision in reversed(own) if decision.run), None):
            row = rows[last.case.key]
            runs.append(records.started(last, run_row(last, row.trigger_run, row), group[0].subject_key))
    control.start(runs)
    counts = _record(decisions, rows, by)
    loading.save_subjects(facts, list(facts.subjects))
    records.call_next(queueing)
    tallies.add(counts)
    return decisions


def _load_queues(facts: Facts, holds: list[Hold]) -> dict[UUID, int]:
    """Return the subjects of these holds that have a queue, each with its trigger."""
    policies = {trigger: plan_of(trigger).spec for trigger in {hold.trigger_id for hold in holds}}
    queueing = {
        hold.subject_key: hold.trigger_id
        for hold in holds
        if hold.in_line or policies[hold.trigger_id].concurrency or policies[hold.trigger_id].throttle
    }
    loading.count_unfinished(facts, queueing)
    loading.load_fronts(
        facts, [hold for hold in holds if hold.in_line and policies[hold.trigger_id].throttle]
    )
    return queueing


def _events_of(holds: list[Hold]) -> dict[UUID, Event]:
    trigger_runs = Prefetch("trigger_run", TriggerRun.objects.defer("received", "log"))
    rows = Event.objects.prefetch_related(trigger_runs).in_bulk([hold.pk for hold in holds])
    payloads.preload([*holds, *rows.values()])
    return rows


def _record(decisions: list[Decision], rows: dict[UUID, Event], by: str | None) -> tallies.Counts:
    for decision in decisions:
        row = rows[decision.case.key]
        if by:
            row.trace.append({"stage": "hold", "passed": True, "detail": f"{by} asked to start it early."})
        row.verdict, row.reason, row.run = decision.verdict, decision.reason, decision.run
        if decision.verdict != Verdict.HELD:
            row.trace += decision.trace
    waiting = [decision.hold for decision in decisions if decision.hold]
    bulk.update(waiting, ["in_line", "due_at", "quiet_at"])
    bulk.update([rows[hold.pk] for hold in waiting], ["reason"])
    return records.conclude([row for row in rows.values() if row.verdict != Verdict.HELD])


def _cases(rows: list[Event], now: datetime, by_hand: bool) -> dict[UUID, Case]:
    by_trigger: dict[int, dict[UUID, Incoming]] = defaultdict(dict)
    for row in rows:
        by_trigger[row.trigger_id][row.key] = Incoming.of(row)
    cases: dict[UUID, Case] = {}
    for trigger, events in by_trigger.items():
        plan, memo = plan_of(trigger), Memo()
        ids = {event.contact["id"] for event in events.values() if event.contact}
        today = plan.kind.current_contacts(plan, ids) if ids else {}
        for key, then in events.items():
            contact = then.contact and today.get(then.contact["id"])
            event = replace(then, contact=contact) if plan.spec.recheck else then
            cases[key] = Case(plan, event, now, by_hand=by_hand, key=key, memo=memo)
            cases[key].contact_is_gone = bool(then.contact) and not contact
    return cases


def start_early(key: UUID, actor: str) -> Decision:
    """Start an event's held run now, with the rest of its batch, and return the decision about that event."""
    if not (decisions := _release([key], by=actor)):
        raise Conflict("This event's run is not held any more.")
    return next(decision for decision in decisions if decision.case.key == key)


@transaction.atomic
def cancel(key: UUID, actor: str) -> None:
    facts = Facts()
    if not (holds := _locked([key], facts)):
        raise Conflict("This event's run is not held any more.")
    hold = holds[0]
    if not (hold.batch and Hold.objects.filter(batch=hold.batch).exclude(pk=key).exists()):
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
