"""Answers a question that names no trigger: it finds the triggers that are concerned, and asks each."""

from collections.abc import Callable
from dataclasses import replace
from uuid import UUID

from django.conf import settings
from django.db.models import Q

from fluxo.core.models import Change, Organization
from fluxo.db import history
from fluxo.db.keys import digest
from fluxo.expressions import show
from fluxo.schema.problems import Refused
from triggers import search
from triggers.insight.explain import one_trigger, texts
from triggers.insight.explain.explanation import UNRECORDED, Explanation
from triggers.models import Trigger
from triggers.pipeline import plan_of
from triggers.spec import events
from triggers.spec.kinds import Absence, Match, Question, kinds

_IN_THE_SUMMARY = 5
_SEARCHED_BESIDE_EXACT = 2000  # which keeps an exact answer quick

# Each tells of something that came and concerned no trigger, such as a contact's event that no rule is for.
fallbacks: list[Callable[[Organization, Question], Absence | None]] = []


def ask_organization(
    organization: Organization, *, event: str | None = None, subject: str | None = None, q: str | None = None
) -> Explanation:
    """Answer about an event id or a subject, exactly; or about `q`, which may be either or any text."""
    if sum(map(bool, (event, subject, q))) != 1:
        raise Refused("Ask about one thing: an event id, a subject or a text.")
    if q:
        return _about_text(organization, q)
    which = f"with the id {show(event)}" if event else f"about {show(subject)}"
    questions = [Question(event or None, subject or None)]
    answers, not_asked = _answers(organization, questions)
    found = _combined(answers, not_asked) if answers else _fallback(organization, questions, "exact", "text")
    if found and found.match == "text":
        found.summary = f"No event {which} is on record, and only text matches. {found.summary}"
    return found or _never_came(organization, which)


def _about_text(organization: Organization, text: str) -> Explanation:
    """An order's number is the id at one trigger and only in the data at another, and both are concerned."""
    questions = [Question(event_id=text), Question(subject=text)]
    answers, not_asked = _answers(organization, questions)
    if exact := [each for each in answers if each.match == "exact"]:
        answered = [each.trigger.pk for each in exact if each.trigger]
        with texts.limited_to(reach := texts.current_reach() or texts.Reach(_SEARCHED_BESIDE_EXACT)):
            # A trigger that was not asked may have an exact match, so it must not be offered as a text match.
            holding = [] if not_asked else texts.holding(text, but=answered, organization=organization.pk)
        found = _combined(_one_each([*exact, *holding, *answers]), not_asked)
        if reach.was_cut:
            found.note = f"Only the newest {reach.rows:,} events were searched for it as text."
        return found
    if absence := _fallback(organization, questions, "exact"):
        return absence
    answers = _one_each([*texts.holding(text, organization=organization.pk), *answers])
    return _combined(answers, not_asked) if answers else texts.nothing_holds(text)


def _one_each(answers: list[Explanation]) -> list[Explanation]:
    """Keep each trigger's first answer."""
    return list({each.trigger: each for each in reversed(answers)}.values())


def _answers(organization: Organization, questions: list[Question]) -> tuple[list[Explanation], int]:
    """Return the answers of the triggers that know something, and how many more were not asked."""
    asked: dict[int, list[Question]] = {}
    for question in questions:
        for trigger_id in _concerned(organization, question):
            asked.setdefault(trigger_id, []).append(question)
    if not_asked := max(0, len(asked) - texts.most_triggers()):
        texts.note_more_triggers()
    answers = [_best_answer(pk, own) for pk, own in list(asked.items())[: texts.most_triggers()]]
    return [each for each in answers if each.match != "none"], not_asked


def _fallback(organization: Organization, questions: list[Question], *wanted: Match) -> Explanation | None:
    absences = (fallback(organization, question) for question in questions for fallback in fallbacks)
    return next((Explanation.of(each) for each in absences if each and each.match in wanted), None)


def _concerned(organization: Organization, question: Question) -> list[int]:
    """Return the triggers that may know something, those with a stored event first."""
    if event_id := question.event_id:
        ids = (event_id, events.part_id(event_id, 0))
        stored = [rows for each in ids for rows in search.having_id(each, organization=organization.pk)]
    else:
        stored = [search.by_index(Q(subject_key=digest(question.subject)), organization=organization.pk)]
    found = [pk for rows in stored for pk in rows.values_list("trigger", flat=True).distinct()]
    triggers = Trigger.objects.filter(organization=organization)
    if event_id:
        found += _in_ledger(list(triggers.values_list("pk", flat=True)), event_id)
        versioning = triggers.filter(kind__in=[kind.name for kind in kinds if kind.versions_ids])
        versions = search.versions_of(event_id, list(versioning.values_list("pk", flat=True)))
        found += versions.values_list("trigger", flat=True).distinct()
    present = triggers.filter(removed_at=None)
    for kind in filter(None, map(kinds.get, present.values_list("kind", flat=True).distinct())):
        found += kind.concerned(organization.pk, present.filter(kind=kind.name), question)
    return list(dict.fromkeys(found))


def _in_ledger(trigger_ids: list[int], event_id: str) -> list[int]:
    owners = {key: pk for pk in trigger_ids for key in events.identities(pk, "", event_id)}
    return [owners[key] for key in search.in_ledger(list(owners))]


def _best_answer(trigger_id: int, questions: list[Question]) -> Explanation:
    try:
        plan = plan_of(trigger_id)
    except Refused as refusal:  # its kind's package is gone, which must not hide the other triggers' answers
        return Explanation(f"It cannot be asked: {refusal}", trigger=Trigger.objects.get(pk=trigger_id))
    return max((one_trigger.answer(plan, question) for question in questions), key=_rank)


def _rank(answer: Explanation) -> tuple[bool, bool, UUID]:
    return answer.match == "exact", answer.match == "text", answer.event.key if answer.event else UUID(int=0)


def _combined(answers: list[Explanation], not_asked: int) -> Explanation:
    """Name each trigger with its reason. The other fields are those of the newest event."""
    answers = sorted(answers, key=_rank, reverse=True)
    first = answers[0]
    if len(answers) == 1 and first.event and not not_asked:
        return replace(first, triggers=answers)
    told = [f"{each.trigger}: {each.summary}" for each in answers[:_IN_THE_SUMMARY]]
    if rest := answers[_IN_THE_SUMMARY:]:
        told.append(f"Also concerned: {', '.join(str(each.trigger) for each in rest)}.")
    if not_asked:
        told.append(f"{not_asked:,} more may be concerned; name a trigger to ask it.")
    return replace(first, summary=" ".join(told), triggers=answers)


def _never_came(organization: Organization, which: str) -> Explanation:
    first = (
        Change.objects.filter(organization=organization).order_by("id").values_list("at", flat=True).first()
    )
    if first is None or first > history.kept_since():
        summary = (
            f"Nothing is on record: no trigger has had an event {which}. It never came, or was not stored."
        )
        return Explanation(f"{summary} {UNRECORDED}", match="none")
    days = settings.FLUXO_HISTORY_DAYS
    summary = f"No trigger has had an event {which} in the last {days} days, and older history is pruned."
    return Explanation(f"{summary} {UNRECORDED}", match="none")
