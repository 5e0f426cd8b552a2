"""Turns decisions into rows of events, runs and holds."""

from collections.abc import Sequence
from uuid import UUID

from django.utils import timezone

from fluxo.db import bulk
from fluxo.db.fields import printable
from fluxo.db.keys import digest
from fluxo.work import queues, wake
from runs.models import Run
from triggers.models import Event, Hold, Seen, TriggerRun
from triggers.pipeline import tallies
from triggers.pipeline.decisions import Decision, Ending
from triggers.pipeline.facts import Facts
from triggers.pipeline.loading import count_unfinished
from triggers.pipeline.plans import plan_of
from triggers.spec import events


def event_row(decision: Decision, trigger_run: TriggerRun, whole: UUID | None) -> Event:
    case, plan, incoming = decision.case, decision.case.plan, decision.case.event
    envelope, about_contact = incoming.envelope(), incoming.contact and plan.channel
    if incoming.id and printable(incoming.id) != incoming.id:
        envelope["id"] = incoming.id
    return Event(
        key=case.key,
        organization_id=trigger_run.organization_id,
        trigger_id=trigger_run.trigger_id,
        trigger_run_id=trigger_run.key,
        environment=trigger_run.environment,
        revision=plan.trigger.revision_id,
        event_id=case.context["Event"]["id"],
        subject=case.subject,
        id_key=None if incoming.id is None else digest(incoming.id),
        subject_key=None if case.subject is None else digest(case.subject),
        contact_key=events.contact_key(
            plan.organization.pk, plan.channel or "", case.context["Contact"]["id"]
        )
        if about_contact
        else None,
        item=incoming.item,
        envelope=envelope,
        whole_id=whole,
        verdict=decision.verdict,
        reason=decision.reason,
        trace=decision.trace,
        route=decision.route,
        run=decision.run,
        duplicate_of=decision.first.event if decision.first else None,
        replay_of=incoming.replay_of,
        created_at=case.now,
    )


def run_row(decision: Decision, trigger_run: TriggerRun, subject_key: UUID | None = None) -> Run:
    case, plan, program = decision.case, decision.case.plan, decision.program
    assert program and decision.run
    context = case.context | {
        "Item": program.part_read(case.event.item, "Item"),
        "Event": case.context["Event"] | {"parent": program.part_read(case.event.parent, "Event", "parent")},
        "chain": [*case.event.chain, plan.trigger.slug],
        "started_by": trigger_run.actor if trigger_run.started_by_id else None,
    }
    return Run(
        key=decision.run,
        queue=program.first_queue,
        group=plan.trigger.pk,
        organization_id=trigger_run.organization_id,
        environment=trigger_run.environment,
        workflow_id=program.workflow.pk,
        version_id=program.version.pk,
        origin=plan.trigger.slug,
        parent=trigger_run.key,
        event=case.key,
        slot=(subject_key or case.subject_key) if plan.spec.concurrency else None,
        started_by_id=trigger_run.started_by_id,
        parameters=decision.parameters,
        context=context,
        created_at=case.now,
    )


def conclude(rows: Sequence[Event]) -> tallies.Counts:
    """Store the final verdicts of events that were held, and drop their holds."""
    bulk.update(rows, ["verdict", "reason", "trace", "run"])
    Hold.objects.filter(event__in=[row.key for row in rows]).delete()
    ledger = [
        Seen(
            identity=events.identity(
                row.trigger_id, row.envelope.get("source", ""), row.envelope.get("id", row.event_id)
            ),
            verdict=row.verdict,
            run=row.run,
        )
        for row in rows
        if row.id_key and not row.replay_of
    ]
    bulk.update(ledger, ["verdict", "run"])
    return tallies.Counts((row.trigger_id, row.verdict, row.route) for row in rows)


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
        room = (plan_of(triggers_by_subject[key]).spec.concurrency or subject.queued) - subject.running
        if subject.queued and room > 0:
            queue = Hold.objects.filter(subject_key=key, in_line=True).order_by("planned_at", "event")
            Hold.objects.filter(pk__in=list(queue.values_list("pk", flat=True)[:room])).update(
                due_at=timezone.now()
            )
            wake.wake(queues.HELD_RUNS)
