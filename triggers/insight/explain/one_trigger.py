"""Answers a question about one trigger."""

from collections import Counter

from django.db.models import Q

from fluxo.db import history
from fluxo.db.keys import digest, short
from fluxo.expressions import as_moment, show
from fluxo.schema.problems import Refused
from triggers import search
from triggers.insight.explain import texts
from triggers.insight.explain.explanation import UNRECORDED, Explanation, from_kind
from triggers.insight.explain.stories import MOST_OTHERS, latest
from triggers.insight.explain.times import about_time
from triggers.insight.past import created_at
from triggers.models import Event, Seen, TriggerState
from triggers.pipeline import Plan
from triggers.spec import events
from triggers.spec.kinds import Question


def ask(
    plan: Plan,
    *,
    event: str | None = None,
    subject: str | None = None,
    at: str | None = None,
    q: str | None = None,
) -> Explanation:
    """Answer a question as people type it. A time without an offset is in the trigger's zone."""
    moment = as_moment(at, plan.zone) if at else None
    if at and not (moment and 1970 < moment.year < 9000):
        raise Refused("Write the time as 2027-03-28T06:00, with or without an offset.")
    if sum(map(bool, (event, subject, at, q))) > 1:
        raise Refused("Ask about one thing: an event id, a subject, a time or a text.")
    return answer(plan, Question(event or None, subject or None, moment, q or None))


def answer(plan: Plan, question: Question) -> Explanation:
    if question.at:
        found = about_time(plan, question, question.at)
    elif question.event_id:
        found = _about_id(plan, question.event_id)
    elif question.subject:
        found = _about_subject(plan, question.subject)
    elif question.text:
        found = _about_text(plan, question.text)
    else:
        found = _what_happened_last(plan)
    found.trigger = plan.trigger
    return found


def _about_id(plan: Plan, event_id: str) -> Explanation:
    return (
        latest(*search.having_id(event_id, trigger=plan.trigger.pk))
        or _split_up(plan, event_id)
        or latest(search.versions_of(event_id, [plan.trigger.pk] if plan.kind.versions_ids else []))
        or _from_ledger(plan, event_id)
        or from_kind(plan, Question(event_id=event_id))
        or _no_event(plan, f"with the id {show(event_id)}")
    )


def _split_up(plan: Plan, event_id: str) -> Explanation | None:
    first = events.part_id(event_id, 0)
    candidates = search.having_id(first, trigger=plan.trigger.pk)
    if not (found := latest(*candidates)):
        return None
    # A sender's retries are duplicates throughout, so the parts that count are those of the call before them.
    fired = (
        candidates[0].filter(replay_of=None, duplicate_of=None).order_by("-key").values_list("trigger_run")
    )
    parts = Event.objects.filter(trigger_run__in=[key for (key,) in fired[:1]])
    parts = parts.filter(event_id__startswith=first.removesuffix("0")).order_by("key")
    verdicts = Counter(parts.values_list("verdict", flat=True))
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
    of_all = f" Of all its parts: {counts}." if verdicts.total() > 1 else ""
    found.summary = f"`items` split it up; the first part is {show(first)}. {found.summary}{of_all}"
    found.others = list(parts[1 : MOST_OTHERS + 1])
    return found


def _from_ledger(plan: Plan, event_id: str) -> Explanation | None:
    if not (
        seen := Seen.objects.filter(identity__in=events.identities(plan.trigger.pk, "", event_id)).first()
    ):
        return None
    outcome = f"started run {short(seen.run)}" if seen.run else f"got the verdict {seen.verdict}"
    summary = f"It came at {plan.clock(seen.seen_at)} and {outcome}; the rest of its history is pruned."
    return Explanation(summary, seen.verdict)


def _about_subject(plan: Plan, subject: str) -> Explanation:
    matches = [Q(subject_key=digest(subject))]
    if plan.channel:
        matches.append(Q(contact_key=events.contact_key(plan.organization.pk, plan.channel, subject)))
    found = latest(*(search.by_index(match, trigger=plan.trigger.pk) for match in matches))
    # A rule may have passed over the contact since its last event.
    if found and plan.kind.is_rule and (later := from_kind(plan, Question(subject=subject))):
        later.others = [*filter(None, [found.event]), *found.others][:MOST_OTHERS]
        return later
    return found or from_kind(plan, Question(subject=subject)) or _no_event(plan, f"about {show(subject)}")


def _about_text(plan: Plan, text: str) -> Explanation:
    for about in (_about_id, _about_subject):
        if (found := about(plan, text)).match == "exact":
            return found
    return (
        next(iter(texts.holding(text, trigger=plan.trigger.pk)), None)
        or from_kind(plan, Question(text=text))
        or texts.nothing_holds(text)
    )


def _what_happened_last(plan: Plan) -> Explanation:
    is_stuck = TriggerState.objects.filter(trigger=plan.trigger).exclude(error="", waiting_for="").exists()
    return (
        (is_stuck and from_kind(plan, Question()))
        or latest(Event.objects.filter(trigger=plan.trigger))
        or from_kind(plan, Question())
        or _no_event(plan, "at all")
    )


def _no_event(plan: Plan, which: str) -> Explanation:
    created, kept = created_at(plan.trigger), history.kept_since()
    since = (
        f"it was created at {plan.clock(created)}"
        if created > kept
        else f"{plan.clock(kept)}, and older history is pruned"
    )
    disabled = "" if plan.trigger.enabled else "; it is disabled now"
    unrecorded = f" {UNRECORDED}" if plan.kind.sender_retries else ""
    return Explanation(
        f"The trigger has had no event {which} since {since}{disabled}.{unrecorded}", match="none"
    )
