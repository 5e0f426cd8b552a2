"""Searches what was received for a text. The answer says that only text matched: A-3 is also in A-31."""

from django.conf import settings
from django.db.models import QuerySet

from fluxo.db import history
from fluxo.expressions import show
from triggers import search
from triggers.insight.explain.explanation import Explanation
from triggers.insight.explain.stories import latest
from triggers.models import Cause, Event, TriggerRun, TriggerRunStatus


def holding(text: str, **owner: int) -> Explanation | None:
    """Explain the newest event, or else call, that holds the text. `owner` is a trigger or an organization."""
    events = Event.objects.filter(**owner)
    calls = TriggerRun.objects.filter(cause=Cause.CALL, **owner)
    if not (found := latest(search.events_containing(events, text)) or _in_a_call(calls, text)):
        return None
    what = f"the event {show(found.event.event_id)}" if found.event else "a call"
    lead = f"Only text matches: no event has the id or subject {show(text)}, but {what} of {found.trigger} holds it."
    found.summary, found.match = f"{lead} {found.summary}", "text"
    return found


def _in_a_call(calls: QuerySet[TriggerRun], text: str) -> Explanation | None:
    if not (call := history.containing(calls, text, data=("received",)).order_by("-key").first()):
        return None
    if found := latest(Event.objects.filter(trigger_run=call)):
        return found
    said = call.log[-1]["message"] if call.log else "It had no events."
    failed = call.status == TriggerRunStatus.FAILED
    lead = "Not started, since its trigger run failed" if failed else "No event came of it"
    return Explanation(f"{lead}: {said}", trigger=call.trigger, trigger_run=call)


def nothing_holds(text: str) -> Explanation:
    summary = f"Nothing that was received in the last {settings.FLUXO_HISTORY_DAYS} days holds {show(text)}."
    return Explanation(summary, match="none")
