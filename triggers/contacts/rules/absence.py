"""Explains why a rule has no event for a contact. Skipped changes and bulk non-matches are not stored."""

from datetime import datetime

from django.conf import settings
from django.db.models import QuerySet

from fluxo.expressions import show
from triggers.contacts import reading
from triggers.contacts.models import Contact, ContactEvent, Pending
from triggers.contacts.rules.base import channel_of
from triggers.insight.past import Past
from triggers.models import Cause, Event, TriggerRun, TriggerRunStatus, Verdict
from triggers.pipeline import Incoming, Plan
from triggers.pipeline.cases import Case
from triggers.pipeline.decide import decide
from triggers.pipeline.facts import Facts
from triggers.spec import events
from triggers.spec.kinds import Absence, Question

_ROWS_READ = 200


def _events_about(plan: Plan, contact_id: str) -> QuerySet[Event]:
    key = events.contact_key(plan.organization.pk, plan.channel or "", contact_id)
    return Event.objects.filter(trigger=plan.trigger, contact_key=key).order_by("-key")


def _no_contact(plan: Plan, subject: str) -> Absence | None:
    if plan.spec.subject or _events_about(plan, subject).exists():
        return None
    return Absence(f"The channel {plan.channel} has no contact {show(subject)}.")


def _with_todays_values(plan: Plan, event: Incoming, then: datetime, lead: str) -> Absence:
    decision = decide(Case(plan, event, then, by_hand=True), Facts())
    past = Past.at(plan, then).changes[:1]
    edited = " and the rule as it is now" if past and past[0].pk != plan.trigger.revision_id else ""
    basis = f"This rests on today's values{edited}, since contacts that do not match are only counted."
    if decision.verdict not in (Verdict.FILTERED, Verdict.NO_ROUTE):
        return Absence(f"{lead}, but it would match now. {basis}", Verdict.FILTERED.value)
    why = decision.reason.removeprefix("Not started: ")
    return Absence(f"{lead}: {why} {basis}", decision.verdict.value, decision.trace)


def of_contact_event(plan: Plan, question: Question) -> Absence | None:
    """Explain why a contact event led to no event of this rule. Returns None if it did lead to one."""
    if not (channel := channel_of(plan)) or not (question.subject or question.event_id):
        return None
    history = ContactEvent.objects.filter(kind=plan.kind.name).select_related("contact").order_by("-pk")
    if question.event_id:
        history = history.filter(event_id=question.event_id.replace("\0", ""), contact__channel=channel.pk)
    elif profile := reading.find(channel, question.subject or ""):
        history = history.filter(contact=profile.pk)
    else:
        return _no_contact(plan, question.subject or "")
    if not (recent := list(history[:_ROWS_READ])):
        return None
    relevant = next((each for each in recent if not plan.kind.mismatch(plan, Incoming(each.data))), None)
    contact_event = relevant or recent[0]
    last = _events_about(plan, contact_event.contact.external_id).first() if question.subject else None
    if last and (relevant is None or _covers(last, relevant)):
        return None
    return _why_no_event(plan, contact_event)


def _covers(event: Event, contact_event: ContactEvent) -> bool:
    time = Incoming.of(event).time or event.created_at
    return time > contact_event.created_at or (
        time == contact_event.created_at and event.item == contact_event.data
    )


def _why_no_event(plan: Plan, contact_event: ContactEvent) -> Absence | None:
    at, contact_id = contact_event.created_at, contact_event.contact.external_id
    noun = "event" if contact_event.kind not in ("attribute_change", "audience_membership") else "change"
    what, past = f"the {noun} of {show(contact_id)} at {plan.clock(at)}", Past.at(plan, at)
    if past.definition is None:
        return Absence(f"Not started: the rule did not exist {'' if past.changes else 'yet '}at {what}.")
    if past.definition.get("enabled") is False:
        change = past.last_change_of("enabled")
        disabled = f"the rule was disabled on {plan.clock(change.at)} by {change.actor}"
        return Absence(f"Not started by {what}: {disabled}.", Verdict.INACTIVE.value)
    event = Incoming(contact_event.data, time=at)
    if mismatch := plan.kind.mismatch(plan, event):
        return Absence(f"Not started by {what}: {mismatch}.", Verdict.FILTERED.value)
    if waiting := Pending.objects.filter(contact=contact_event.contact_id, kind=contact_event.kind).first():
        off = "" if settings.ENABLE_TRIGGER_EVALUATION else ", and ENABLE_TRIGGER_EVALUATION is off"
        return Absence(f"Not decided yet: {what} waits in the queue {waiting.queue}{off}.")
    if contact_event.in_batch:
        event.contact = plan.kind.current_contacts(plan, {contact_id}).get(contact_id)
        lead = f"{show(contact_id)} did not match when {contact_event.origin} changed it at {plan.clock(at)}"
        return _with_todays_values(plan, event, at, lead)
    if past.changes[0].pk != plan.trigger.revision_id:
        return Absence(
            f"Not started: {what} was skipped by the rule as it was then; it has been edited since."
        )
    return None


def is_pass(trigger_run: TriggerRun) -> bool:
    return isinstance(trigger_run.received, dict) and "checked" in trigger_run.received


def of_pass(plan: Plan, question: Question) -> Absence | None:
    """Explain why a scheduled pass made no event for the contact. Returns None if it did make one."""
    if not (channel := channel_of(plan)) or question.event_id or question.text:
        return None
    firings = TriggerRun.objects.filter(trigger=plan.trigger, cause__in=[Cause.SCHEDULE, Cause.BY_HAND])
    last = next(filter(is_pass, firings.order_by("-key")[:_ROWS_READ]), None)
    if not question.subject:
        return _about_whole_pass(plan, last, question.at)
    if not (profile := reading.find(channel, question.subject)):
        return _no_contact(plan, question.subject)
    if last is None:
        return Absence("The rule has not gone through its contacts yet.")
    if _events_about(plan, profile.id).filter(key__gt=last.key).exists():
        return None
    planned, who = datetime.fromisoformat(last.received["planned"]), show(profile.id)
    if last.status != TriggerRunStatus.SUCCEEDED:
        return Absence(
            f"The pass of {plan.clock(planned)} is {last.status}, and has no event for {who} "
            f"among the {last.received['checked']:,} contacts that it checked."
        )
    if Contact.objects.get(pk=profile.pk).created_at > datetime.fromisoformat(last.log[-1]["at"]):
        return Absence(f"{who} was not a contact yet at the last pass, {plan.clock(planned)}.")
    event = Incoming(None, time=planned, contact=profile.values)
    return _with_todays_values(plan, event, planned, f"{who} did not match at {plan.clock(planned)}")


def _about_whole_pass(plan: Plan, last: TriggerRun | None, at: datetime | None) -> Absence | None:
    if at:
        since = TriggerRun.objects.filter(trigger=plan.trigger, created_at__gte=at).order_by("key")
        last = next(filter(is_pass, since[:_ROWS_READ]), None)
    if last is None:
        return None
    planned = datetime.fromisoformat(last.received["planned"])
    if at and abs(planned - at).total_seconds() >= 60:
        return None
    counts = "contacts checked: {checked:,}; matched: {matched:,}".format(**last.received)
    return Absence(f"The pass of {plan.clock(planned)} has the status {last.status}; {counts}.")
