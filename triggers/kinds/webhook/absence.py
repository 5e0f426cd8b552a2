"""Explains calls that were refused before their data was read. They have no event, so only their text is known."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice

from django.db.models import QuerySet
from django.utils import timezone

from fluxo import jsontext
from fluxo.db import history
from fluxo.expressions import show
from triggers.kinds.webhook import refusals
from triggers.models import Cause, Trigger, TriggerRun, TriggerRunStatus
from triggers.pipeline import Plan
from triggers.spec.kinds import Absence, Match, Question

_NEAR = timedelta(minutes=1)
_MOST_READ = 200


def explain(plan: Plan, question: Question) -> Absence | None:
    since, until = history.kept_since(), timezone.now()
    if question.at:
        since, until = question.at - _NEAR, question.at + _NEAR
    calls = TriggerRun.objects.filter(trigger=plan.trigger)
    text, said = question.event_id or question.subject or question.text, []
    if last := next(_refused(calls, question, since, until), None):
        which = f"A call that holds {show(text)}" if text else "A call"
        said.append(f"{which} came at {plan.clock(last.created_at)}. {last.log[-1]['message']}")
    if (counted := refusals.not_stored(plan.trigger.pk, since, until)) and not (text and last):
        lead = f"No stored call holds {show(text)}. " if text else ""
        limit = refusals.STORED_A_MINUTE
        said.append(f"{lead}Refused calls past the limit of {limit} a minute, and not stored: {counted:,}.")
    match: Match = "none" if not last else "text" if text else "exact"
    return Absence(" ".join(said), match=match) if said else None


def concerned(triggers: QuerySet[Trigger], question: Question) -> set[int]:
    calls = TriggerRun.objects.filter(trigger__in=triggers)
    return {call.trigger_id for call in islice(_refused(calls, question, None, None), _MOST_READ)}


def _refused(
    calls: QuerySet[TriggerRun], question: Question, since: datetime | None, until: datetime | None
) -> Iterator[TriggerRun]:
    """Yield the refused calls that fit, newest first. An id or a subject must be a whole word: A-3 is not A-31."""
    calls = calls.filter(status=TriggerRunStatus.FAILED, cause=Cause.CALL).order_by("-key")
    calls, name = history.between(calls, since, until), question.event_id or question.subject
    if text := name or question.text:
        calls = history.containing(calls, text, data=("received",))
    if not name:
        return iter(calls[:1])
    word = re.compile(rf"(?<![\w-]){re.escape(jsontext.dumps(name)[1:-1])}(?![\w-])")
    return (call for call in calls.iterator(20) if word.search(jsontext.dumps(call.received)))
