"""Turns decisions into rows of events, runs and holds."""

from collections.abc import Sequence
from uuid import UUID

from django.utils import timezone

from fluxo.db import bulk
from fluxo.work import queues, wake
from runs import control
from runs.models import Run
from triggers.models import Event, Hold, Seen
from triggers.pipeline import tallies
from triggers.pipeline.decisions import Decision, Ending
from triggers.pipeline.drafts import Draft
from triggers.pipeline.facts import Facts
from triggers.pipeline.loading import count_unfinished
from triggers.pipeline.plans import plan_of
from triggers.spec import events


def event_row(decision: Decision, draft: Draft) -> Event:
    event = draft.event
    event.verdict, event.reason, event.trace = decision.verdict, decision.reason, decision.trace
    event.route, event.run = decision.route, decision.run
    event.duplicate_of = decision.first.event if decision.first else None
    return event


def hold_row(hold: Hold, draft: Draft) -> Hold:
    hold.payload_id, hold.parent_payload_id = draft.event.payload_id, draft.event.parent_payload_id
    hold.given = draft.given
    return hold


def started(decision: Decision, run: Run | None, subject_key: UUID) -> Run:
    """Give a drafted run what only the verdict can tell."""
    assert run and decision.run
    run.key, run.slot = decision.run, subject_key if decision.case.plan.spec.concurrency else None
    return run


def conclude(rows: Sequence[Event]) -> tallies.Counts:
    """Store the final verdicts of events that were held, and drop their holds."""
    bulk.update(rows, ["verdict", "reason", "trace", "run"])
    Hold.objects.filter(event__in=[row.key for row in rows]).delete()
    ledger = [
        Seen(identity=_identity(row), verdict=row.verdict, run=row.run)
        for row in rows
        if row.id_key and not row.replay_of
    ]
    bulk.update(ledger, ["verdict", "run"])
    return tallies.Counts((row.trigger_id, row.verdict, row.route) for row in rows)


def _identity(row: Event) -> UUID:
    envelope = row.without_payloads("envelope")
    return events.identity(row.trigger_id, envelope.get("source", ""), envelope.get("id", row.event_id))


def end_holds(endings: Sequence[Ending]) -> tallies.Counts:
    if not endings:
        return tallies.Counts()
    rows = Event.objects.defer("item").in_bulk([ending.hold.pk for ending in endings])
    for ending in endings:
        row = rows[ending.hold.pk]
        row.verdict, row.reason = ending.verdict, ending.reason
        row.trace.append({"stage": "hold", "passed": False, "detail": ending.reason})
    counts = conclude(list(rows.values()))
    # One of them may have been next in its queue.
    call_next({ending.hold.subject_key: ending.hold.trigger_id for ending in endings if ending.hold.in_line})
    return counts


def call_next(triggers_by_subject: dict[UUID, int]) -> None:
    """Make as many holds due as each subject has room for, from the front of its queue. The caller has the locks."""
    facts = Facts()
    count_unfinished(facts, triggers_by_subject)
    for key, subject in facts.subjects.items():
        limit = plan_of(triggers_by_subject[key]).spec.concurrency
        if subject.running:
            control.admit(triggers_by_subject[key], key, limit)
        room = (limit or subject.queued) - subject.running
        if subject.queued and room > 0:
            queue = Hold.objects.filter(subject_key=key, in_line=True).order_by("planned_at", "event")
            Hold.objects.filter(pk__in=list(queue.values_list("pk", flat=True)[:room])).update(
                due_at=timezone.now()
            )
            wake.wake(queues.HELD_RUNS)
