"""Searches what was received for a text. The answer says that only text matched: A-3 is also in A-31."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet

from fluxo.db import history
from fluxo.expressions import show
from triggers import search
from triggers.insight.explain.explanation import UNRECORDED, Explanation
from triggers.insight.explain.stories import MOST_OTHERS, latest
from triggers.models import Cause, Event, TriggerRun, TriggerRunStatus

_MOST_TRIGGERS = 100


@dataclass
class Reach:
    """How far back a search goes, for a caller that cannot wait for all history to be read."""

    rows: int
    triggers: int = _MOST_TRIGGERS
    was_cut: bool = False
    has_more_triggers: bool = False


_reach: ContextVar[Reach | None] = ContextVar("reach", default=None)


@contextmanager
def limited_to(reach: Reach | None) -> Iterator[None]:
    token = _reach.set(reach)
    try:
        yield
    finally:
        _reach.reset(token)


def current_reach() -> Reach | None:
    return _reach.get()


def most_triggers() -> int:
    return reach.triggers if (reach := _reach.get()) else _MOST_TRIGGERS


def note_more_triggers() -> None:
    if reach := _reach.get():
        reach.has_more_triggers = True


def within_reach(rows: QuerySet[Any]) -> QuerySet[Any]:
    if not (reach := _reach.get()):
        return rows
    newest = history.newest(rows, reach.rows)
    reach.was_cut |= newest is not rows
    return newest


def holding(text: str, *, but: Collection[int] = (), **owner: int) -> list[Explanation]:
    """Explain for each trigger the newest event, or else call, that holds the text.

    `owner` is a trigger or an organization. `but` has the triggers that have answered already.
    """
    events = search.events_containing(within_reach(Event.objects.filter(**owner)), text)
    calls = within_reach(TriggerRun.objects.filter(**owner)).filter(cause=Cause.CALL)
    most = 1 if "trigger" in owner else most_triggers()
    in_events = _newest_by_trigger(events, but, most)
    calls = history.containing(calls, text, data=("received",))
    in_calls = _newest_by_trigger(calls, {*but, *in_events}, most - len(in_events))
    if 1 < most <= len(in_events) + len(in_calls):
        note_more_triggers()
    found = [latest(Event.objects.filter(key__in=keys)) for keys in in_events.values()]
    found += [
        _of_call(call) for call in TriggerRun.objects.filter(key__in=[keys[0] for keys in in_calls.values()])
    ]
    return [_as_text_match(each, text, alone=not but) for each in found if each]


def _newest_by_trigger(rows: QuerySet[Any], but: Collection[int], most: int) -> dict[int, list[UUID]]:
    """Return the newest keys of up to `most` triggers. Each query goes on where the last stopped."""
    found: dict[int, list[UUID]] = {}
    rest = rows = rows.order_by("-key")
    while len(found) < most:
        page = list(rest.exclude(trigger__in=[*but, *found]).values_list("trigger", "key")[: MOST_OTHERS + 1])
        for trigger, key in page:
            found.setdefault(trigger, []).append(key)
        if len(page) <= MOST_OTHERS:
            break
        rest = rows.filter(key__lt=page[-1][1])
    return found


def _as_text_match(found: Explanation, text: str, *, alone: bool) -> Explanation:
    what = f"the event {show(found.event.event_id)}" if found.event else "a call"
    none = f"no event{'' if alone else ' of this trigger'} has the id or subject {show(text)}"
    found.summary = f"Only text matches: {none}, but {what} of {found.trigger} holds it. {found.summary}"
    found.match = "text"
    return found


def _of_call(call: TriggerRun) -> Explanation:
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
    return Explanation(f"{summary} {UNRECORDED}", match="none")
