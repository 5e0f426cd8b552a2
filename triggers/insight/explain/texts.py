"""Searches what was received for a text. The answer says that only text matched: A-3 is also in A-31."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from fluxo.db import history
from fluxo.expressions import show
from triggers import search
from triggers.insight.explain.explanation import Explanation
from triggers.insight.explain.stories import latest
from triggers.models import Cause, Event, TriggerRun, TriggerRunStatus


@dataclass
class Reach:
    """How far back a search goes, for a caller that cannot wait for all history to be read."""

    rows: int
    was_cut: bool = False


_reach: ContextVar[Reach | None] = ContextVar("reach", default=None)


@contextmanager
def limited_to(reach: Reach | None) -> Iterator[None]:
    token = _reach.set(reach)
    try:
        yield
    finally:
        _reach.reset(token)


def within_reach(rows: QuerySet[Any]) -> QuerySet[Any]:
    if not (reach := _reach.get()):
        return rows
    newest = history.newest(rows, reach.rows)
    reach.was_cut |= newest is not rows
    return newest


def holding(text: str, **owner: int) -> Explanation | None:
    """Explain the newest event, or else call, that holds the text. `owner` is a trigger or an organization."""
    events = within_reach(Event.objects.filter(**owner))
    calls = within_reach(TriggerRun.objects.filter(**owner)).filter(cause=Cause.CALL)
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
    if (reach := _reach.get()) and reach.was_cut:
        summary = f"No event has the id or subject {show(text)}, and none of the newest {reach.rows:,} holds that text."
        return Explanation(summary, match="none")
    summary = f"Nothing that was received in the last {settings.FLUXO_HISTORY_DAYS} days holds {show(text)}."
    return Explanation(summary, match="none")
