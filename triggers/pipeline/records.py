"""Turns decisions into rows of events, runs and holds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from uuid import UUID

from django.utils import timezone

from fluxo.db import bulk
from fluxo.work import queues, wake
from runs import control
from runs.models import Run
from triggers.models import Event, Hold, Seen
from triggers.pipeline import loading, queueing, tallies
from triggers.pipeline.decisions import Decision, Ending
from triggers.pipeline.drafts import Draft
from triggers.pipeline.facts import Facts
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


def started(decision: Decision, run: Run | None, subject_key: UUID | None = None) -> Run:
    """Give a drafted run what only the verdict can tell."""
    assert run and decision.run
    run.key = decision.run
    if decision.case.plan.spec.concurrency:
        run.slot = subject_key or decision.case.subject_key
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
    return events.identity(row.trigger_id, envelope.get("source", ""), envelope.get("id") or row.event_id)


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


def close_batches(holds: Iterable[Hold]) -> None:
    """Make the batches that these new holds have filled due, as the holds themselves are."""
    by_times = defaultdict(list)
    for hold in holds:
        if hold.closes_batch:
            by_times[hold.planned_at, hold.expires_at].append(hold.batch)
    for (now, expires_at), batches in by_times.items():
        members = Hold.objects.filter(batch__in=batches)
        members.update(planned_at=now, due_at=now, expires_at=expires_at, quiet_at=None)
        wake.wake(queues.HELD_RUNS)


def call_next(triggers_by_subject: dict[UUID, int]) -> None:
    """Make the front of each subject's queue due: as many as there is room for. The caller has the locks."""
    facts = Facts()
    loading.count_unfinished(facts, triggers_by_subject)
    policies = {key: plan_of(triggers_by_subject[key]).spec for key in facts.subjects}
    loading.load_subjects(facts, [key for key in policies if policies[key].throttle], lock=False)
    for key, subject in facts.subjects.items():
        policy, now = policies[key], timezone.now()
        if subject.running:
            control.admit(triggers_by_subject[key], key, policy.concurrency)
        due_at = queueing.throttled_until(policy, subject, now) or now
        if room := queueing.room(policy, subject, due_at):
            front = Hold.objects.filter(
                pk__in=list(loading.queue_of(key).values_list("pk", flat=True)[:room])
            )
            front.exclude(expires_at__lt=due_at).update(due_at=due_at)
            if due_at == now:
                wake.wake(queues.HELD_RUNS)
