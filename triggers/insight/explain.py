"""Why did it fire, or not? The answer rests on what is stored, and says so when nothing is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from fluxo.core.models import Change, Heartbeat, Organization
from fluxo.db import history
from fluxo.db.keys import digest, short
from fluxo.expressions import as_moment, show
from fluxo.schema.problems import Refused
from fluxo.work.health import DOWN_AFTER, TICK
from runs.models import Run, Status
from runs.report import report_of
from triggers import search
from triggers.insight.past import Past
from triggers.models import Event, Outage, Seen, Trigger, TriggerRun, TriggerRunStatus, TriggerState, Verdict
from triggers.pipeline import Plan
from triggers.spec import events
from triggers.spec.events import planned_id
from triggers.spec.kinds import Question

_NEAR = timedelta(minutes=1)
_INSTANT = timedelta(microseconds=1)
_OTHERS = 10


@dataclass
class Explanation:
    summary: str
    verdict: str | None = None
    trace: Sequence[dict[str, Any]] = ()
    event: Event | None = None
    trigger_run: TriggerRun | None = None
    run: Run | None = None
    change: Change | None = None  # holds the definition as it was
    others: list[Event] = field(default_factory=list)  # earlier events that also answer the question


def ask(
    plan: Plan,
    *,
    event: str | None = None,
    subject: str | None = None,
    at: str | None = None,
    q: str | None = None,
) -> Explanation:
    """The question as people type it. A time without an offset is in the trigger's zone."""
    moment = as_moment(at, plan.zone) if at else None
    if at and not (moment and 1970 < moment.year < 9000):
        raise Refused("Write the time as 2027-03-28T06:00, with or without an offset.")
    if sum(map(bool, (event, subject, at, q))) > 1:
        raise Refused("Ask about one thing: an event id, a subject, a time or a text.")
    return explain(plan, Question(event or None, subject or None, moment, q or None))


def explain(plan: Plan, question: Question) -> Explanation:
    own = Event.objects.filter(trigger=plan.trigger)
    if question.at:
        return _about_time(plan, question, question.at)
    if question.text:
        found = _with_text(own, TriggerRun.objects.filter(trigger=plan.trigger), question.text)
        return found or _from_kind(plan, question) or _nothing_with(question.text)
    if question.event_id:
        return _latest(own.filter(search.with_id(question.event_id))) or _about_missing_id(
            plan, question, question.event_id
        )
    if question.subject:
        contact = events.contact_key(plan.organization.pk, plan.channel or "", question.subject)
        found = _latest(own.filter(Q(subject_key=digest(question.subject)) | Q(contact_key=contact)))
        # A rule may have passed over the contact since its last event.
        if found and plan.kind.is_rule and (later := _from_kind(plan, question)):
            later.others = [*filter(None, [found.event]), *found.others][:_OTHERS]
            return later
        return found or _from_kind(plan, question) or _no_event(plan, f"about {show(question.subject)}")
    is_stuck = TriggerState.objects.filter(trigger=plan.trigger).exclude(error="", waiting_for="").exists()
    return (
        (is_stuck and _from_kind(plan, question))
        or _latest(own)
        or _from_kind(plan, question)
        or _no_event(plan, "at all")
    )


def search_organization(organization: Organization, text: str) -> Explanation:
    """For when the trigger is not known: an event id, a subject, or any text in what was received."""
    own = Event.objects.filter(organization=organization)
    exact = own.filter(search.with_id(text) | Q(subject_key=digest(text)))
    found = _latest(exact) or _with_text(own, TriggerRun.objects.filter(organization=organization), text)
    return found or _nothing_with(text)


def explain_event(event: Event) -> Explanation:
    explanation = Explanation(event.reason, event.verdict, list(event.trace), event, event.trigger_run)
    explanation.change = Change.objects.filter(pk=event.revision or 0).first()
    if run := Run.objects.filter(key=event.run).first() if event.run else None:
        outcome = _outcome_of(run)
        explanation.run, explanation.summary = run, f"{event.reason.partition(', ')[0]}, which {outcome}"
        stage = {
            "stage": "run",
            "passed": run.status not in (Status.FAILED, Status.CANCELLED),
            "detail": f"The run {outcome}",
        }
        explanation.trace = [*event.trace, stage]
    return explanation


def _outcome_of(run: Run) -> str:
    if run.error:
        where = f" at step {run.error['step']}" if run.error["step"] else ""
        return f"failed{where}: {run.error['message']}"
    if run.status == Status.CANCELLED:
        return f"was cancelled by {run.context.get('cancelled_by')}."
    steps = [] if run.finished_at else report_of(run).steps
    last: dict[str, Any] = next(
        (step for step in reversed(steps) if step["status"] in ("retrying", "waiting")), {}
    )
    if last.get("status") == "retrying":
        return f"will try step {last['name']} again: {last.get('error')}"
    if run.status == Status.WAITING:
        return f"waits at step {last.get('name')}."
    return "succeeded." if run.status == Status.SUCCEEDED else f"is {run.status}."


def _latest(candidates: QuerySet[Event]) -> Explanation | None:
    if not (found := list(candidates.order_by("-key")[: _OTHERS + 1])):
        return None
    explanation = explain_event(found[0])
    explanation.others = found[1:]
    return explanation


def _from_kind(plan: Plan, question: Question) -> Explanation | None:
    absence = plan.kind.explain_absence(plan, question)
    return Explanation(absence.summary, absence.verdict, absence.trace) if absence else None


def _without_events(trigger_run: TriggerRun) -> Explanation:
    said = trigger_run.log[-1]["message"] if trigger_run.log else "It had no events."
    lead = (
        "Not started, since its trigger run failed"
        if trigger_run.status == TriggerRunStatus.FAILED
        else "No event came of it"
    )
    return Explanation(f"{lead}: {said}", trigger_run=trigger_run)


def _with_text(own: QuerySet[Event], trigger_runs: QuerySet[TriggerRun], text: str) -> Explanation | None:
    if found := _latest(search.events_containing(own, text)):
        return found
    trigger_run = history.containing(trigger_runs, text, data=("received",)).order_by("-key").first()
    return trigger_run and (_latest(own.filter(trigger_run=trigger_run)) or _without_events(trigger_run))


def _nothing_with(text: str) -> Explanation:
    return Explanation(
        f"Nothing that was received in the last {settings.FLUXO_HISTORY_DAYS} days holds {show(text)}."
    )


def _about_missing_id(plan: Plan, question: Question, event_id: str) -> Explanation:
    if seen := Seen.objects.filter(identity=events.identity(plan.trigger.pk, "", event_id)).first():
        outcome = f"started run {short(seen.run)}" if seen.run else f"got the verdict {seen.verdict}"
        return Explanation(
            f"It came at {plan.clock(seen.seen_at)} and {outcome}; the rest of its history is pruned.",
            seen.verdict,
        )
    return _from_kind(plan, question) or _no_event(plan, f"with the id {show(event_id)}")


def _created_at(trigger: Trigger) -> datetime:
    changes = Change.objects.filter(
        organization=trigger.organization_id, section="triggers", slug=trigger.slug
    )
    return changes.earliest("id").at


def _no_event(plan: Plan, which: str) -> Explanation:
    created, kept = _created_at(plan.trigger), history.kept_since()
    since = (
        f"it was created at {plan.clock(created)}"
        if created > kept
        else f"{plan.clock(kept)}, and older history is pruned"
    )
    disabled = "" if plan.trigger.enabled else "; it is disabled now"
    return Explanation(f"The trigger has had no event {which} since {since}{disabled}.")


def _about_time(plan: Plan, question: Question, at: datetime) -> Explanation:
    past, when = Past.at(plan, at), plan.clock(at)
    if not past.changes:
        return _nearest(plan, at) or Explanation(
            f"The trigger did not exist yet at {when}: it was created at {plan.clock(_created_at(plan.trigger))}."
        )
    if past.definition is None:
        return Explanation(
            f"The trigger did not exist at {when}: it was removed at {plan.clock(past.changes[0].at)}."
        )
    planned = _planned_time(past, at)
    own = Event.objects.filter(trigger=plan.trigger)
    found = (planned and _latest(own.filter(search.with_id(planned_id(plan.trigger.slug, planned))))) or None
    if not found and not (planned and plan.kind.name == "timer"):
        found = _nearest(plan, at)
    explanation = found or _why_nothing_at(plan, question, past, at, planned)
    explanation.change = explanation.change or past.changes[0]
    return explanation


def _planned_time(past: Past, at: datetime) -> datetime | None:
    """The scheduled time that someone means: `at` itself or, for a time without seconds, one in that minute."""
    if not past.schedule:
        return None
    first = next(past.schedule.times_after(at - _INSTANT, past.zone, past.schedule_set_at), None)
    return first if first and first - at < (timedelta(seconds=1) if at.second else _NEAR) else None


def _nearest(plan: Plan, at: datetime) -> Explanation | None:
    own = Event.objects.filter(trigger=plan.trigger).exclude(verdict=Verdict.MISSED)
    after = history.between(own, at, at + _NEAR).order_by("key").first()
    before = history.between(own, at - _NEAR, at).order_by("-key").first()
    nearest = min(filter(None, (after, before)), key=lambda event: abs(event.created_at - at), default=None)
    return explain_event(nearest) if nearest else None


def _why_nothing_at(
    plan: Plan, question: Question, past: Past, at: datetime, planned: datetime | None
) -> Explanation:
    when, schedule = plan.clock(planned or at), past.schedule
    if schedule and not planned and plan.kind.counts_every_time:
        following = next(schedule.times_after(at, past.zone, past.schedule_set_at), None)
        then = f"; the next was {plan.clock(following)}" if following else ""
        return Explanation(
            f'{when} is not a scheduled time: the schedule was "{schedule.words}" in {past.zone.key}{then}.'
        )
    if (planned or at) > timezone.now():
        return Explanation(f"{when} has not come yet.")
    if (past.definition or {}).get("enabled") is False:
        change = past.last_change_of("enabled")
        lead = f"{when} was skipped" if planned else f"Nothing started at {when}"
        return Explanation(f"{lead}: the trigger was disabled on {plan.clock(change.at)} by {change.actor}.")
    if at < history.kept_since():
        return Explanation(
            f"The history of {when} is pruned: it is kept for {settings.FLUXO_HISTORY_DAYS} days."
        )
    down = _downtime(plan, planned or at)
    if down and schedule:
        return Explanation(f"Nothing fired at {when}: Fluxo was down {down}.")
    also = f"; beat was down {down}, and Fluxo may have been out of reach" if down else ""
    return _from_kind(plan, question) or Explanation(f"No event came within a minute of {when}{also}.")


def _downtime(plan: Plan, moment: datetime) -> str | None:
    if outage := Outage.objects.filter(began__lt=moment, ended__gte=moment).first():
        return f"from {plan.clock(outage.began)} to {plan.clock(outage.ended)}"
    last = Heartbeat.objects.filter(name=TICK, seen_at__lt=min(moment, timezone.now() - DOWN_AFTER)).first()
    return f"from {plan.clock(last.seen_at)}, and beat is not back" if last else None
