"""Explains why a rule has no event for a contact. Skipped changes and bulk non-matches are not stored."""

from datetime import datetime

from django.conf import settings
from django.db.models import Q, QuerySet

from fluxo.core.models import Organization
from fluxo.db import history
from fluxo.db.fields import printable
from fluxo.expressions import show
from triggers import search
from triggers.contacts import reading
from triggers.contacts.channels import channels_of
from triggers.contacts.models import Contact, ContactEvent, Pending
from triggers.contacts.rules.base import channel_of
from triggers.insight import explain
from triggers.insight.past import Past, changes_of, created_at
from triggers.models import Cause, Event, Trigger, TriggerRun, TriggerRunStatus, Verdict
from triggers.pipeline import Incoming, Plan
from triggers.pipeline.cases import Case
from triggers.pipeline.decide import decide
from triggers.pipeline.facts import Facts
from triggers.spec import events
from triggers.spec.kinds import Absence, Question

_ROWS_READ = 200


def _events_about(plan: Plan, contact_id: str) -> QuerySet[Event]:
    key = events.contact_key(plan.organization.pk, plan.channel or "", contact_id)
    return search.by_index(Q(contact_key=key), trigger=plan.trigger.pk).order_by("-key")


def _no_contact(plan: Plan, subject: str) -> Absence | None:
    if plan.spec.subject or _events_about(plan, subject).exists():
        return None
    return Absence(f"The channel {plan.channel} has no contact {show(subject)}.", match="none")


def _contacts_asked_about(organization_id: int, question: Question) -> QuerySet[Contact]:
    contacts = Contact.objects.filter(channel__in=[each.pk for each in channels_of(organization_id).values()])
    if question.event_id:
        with_id = ContactEvent.objects.filter(event_id=printable(question.event_id))
        return contacts.filter(pk__in=with_id.values("contact"))
    return contacts.filter(external_id=printable(question.subject or ""))


def concerned(organization_id: int, rules: QuerySet[Trigger], question: Question) -> list[int]:
    """Return those of the rules whose channel has the contact, or a contact with this event."""
    channels = set(_contacts_asked_about(organization_id, question).values_list("channel__slug", flat=True))
    definitions = rules.values_list("pk", "definition") if channels else ()
    return [pk for pk, definition in definitions if definition["with"]["channel"] in channels]


@explain.fallbacks.append
def without_a_rule(organization: Organization, question: Question) -> Absence | None:
    if not question.event_id or not (contact := _contacts_asked_about(organization.pk, question).first()):
        return None
    who = f"the contact {show(contact.external_id)} of the channel {contact.channel.slug}"
    return Absence(f"It came for {who}, but no rule has had an event for it.")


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
    past_events = ContactEvent.objects.filter(kind=plan.kind.name).select_related("contact").order_by("-pk")
    if question.event_id:
        past_events = past_events.filter(
            event_id=question.event_id.replace("\0", ""), contact__channel=channel.pk
        )
    elif profile := reading.find(channel, question.subject or ""):
        past_events = past_events.filter(contact=profile.pk)
    else:
        return _no_contact(plan, question.subject or "")
    if not (recent := list(past_events[:_ROWS_READ])):
        return None
    relevant = next((each for each in recent if not plan.kind.mismatch(plan, Incoming(each.data))), None)
    contact_event = relevant or recent[0]
    own = _events_about(plan, contact_event.contact.external_id) if question.subject else Event.objects.none()
    if relevant is None and own.exists():
        return None
    if relevant and (last := own.filter(replay_of=None).first()) and _covers(last, relevant):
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
    event, then = Incoming(contact_event.data, time=at), past.plan(plan)
    if then.channel != plan.channel:
        return Absence(f"Not started by {what}: the rule was about the channel {then.channel} then.")
    if mismatch := plan.kind.mismatch(then, event):
        return Absence(f"Not started by {what}: {mismatch}.", Verdict.FILTERED.value)
    pending = Pending.objects.filter(contact=contact_event.contact_id, kind=contact_event.kind)
    if waiting := pending.filter(event_id=contact_event.event_id).first():
        off = "" if settings.ENABLE_TRIGGER_EVALUATION else ", and ENABLE_TRIGGER_EVALUATION is off"
        return Absence(f"Not decided yet: {what} waits in the queue {waiting.queue}{off}.")
    if at < history.kept_since():
        return Absence(f"The history of {what} is pruned.")
    if contact_event.in_batch:
        event.contact = plan.kind.current_contacts(plan, {contact_id}).get(contact_id)
        lead = f"{show(contact_id)} did not match when {contact_event.origin} changed it at {plan.clock(at)}"
        return _with_todays_values(plan, event, at, lead)
    if edit := changes_of(plan.trigger).filter(pk__gt=past.changes[0].pk).order_by("pk").first():
        changed = f"the rule was changed on {plan.clock(edit.at)} by {edit.actor}"
        return Absence(f"Not started by {what}: {changed}, before that was decided.")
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
    if last is None and created_at(plan.trigger) < history.kept_since():
        days = settings.FLUXO_HISTORY_DAYS
        return Absence(f"The rule has made no pass in the last {days} days, and older history is pruned.")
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
