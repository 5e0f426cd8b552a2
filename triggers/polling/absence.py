"""Why a polling trigger has no event for what someone asks about."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from fluxo.db import history
from fluxo.db.keys import digest, short
from fluxo.expressions import show
from triggers import search
from triggers.models import Event, Seen, TriggerRun, Verdict
from triggers.pipeline import Plan
from triggers.polling import backlog
from triggers.polling import state as states
from triggers.polling.memory import Memory
from triggers.polling.models import Waiting
from triggers.polling.store import Store
from triggers.spec import events
from triggers.spec.kinds import Absence, Question

WasPrimed = Callable[[Plan, dict[str, Any], Store, str], bool]
_OUTCOMES = {"waiting": "is waiting", "running": "is running", "aborted": "was aborted"}
_NEAR = timedelta(minutes=1)
_EMPTY_POLLS_KEPT = timedelta(days=1)


def explain(plan: Plan, question: Question, was_primed: WasPrimed) -> Absence | None:
    state = states.read(plan)
    if question.at:
        return Absence(_at(plan, state, question.at))
    if name := question.event_id or question.text:
        primed_at = state.primed and state.first_listed_at
        before = f" What was there before {plan.clock(primed_at)} starts nothing." if primed_at else ""
        return _about_item(plan, state, name, was_primed) or Absence(
            f"No poll that is on record found {show(name)}.{before} {_standing(plan, state)}"
        )
    if question.subject and not (state.error or state.waiting_for):
        return None
    return Absence(_standing(plan, state))


def _about_item(plan: Plan, state: states.State, name: str, was_primed: WasPrimed) -> Absence | None:
    memory, waiting = Memory.read(plan.trigger.pk), backlog.of(plan.trigger.pk)
    if row := waiting.filter(id_key=digest(name)).first():
        return Absence(_waits(plan, state, row))
    first_part = f"{name}#0"  # the id that `items` gives
    if event := Event.objects.filter(search.with_id(first_part), trigger=plan.trigger).order_by("key").last():
        return Absence(
            f"`items` split it up; the first part is {show(first_part)}. {event.reason}", event.verdict
        )
    source = memory.source.hex if memory.source else ""
    ledger = [events.identity(plan.trigger.pk, source, each) for each in (name, first_part)]
    if seen := Seen.objects.filter(identity__in=ledger).exclude(verdict=Verdict.PRIMED).first():
        outcome = f"started run {short(seen.run)}" if seen.run else f"got the verdict {seen.verdict}"
        summary = (
            f"It was found at {plan.clock(seen.seen_at)} and {outcome}; the rest of its history is pruned."
        )
        return Absence(summary, seen.verdict)
    if memory.source and was_primed(plan, memory.cursor, Store(plan.trigger.pk), name):
        when = f", on {plan.clock(memory.first_listed_at)}" if memory.first_listed_at else ""
        return Absence(f"Not started: it was already there at the first poll{when}.", Verdict.PRIMED)
    row = history.containing(waiting, name, data=("found",)).first()
    return Absence(_waits(plan, state, row)) if row else None


def _waits(plan: Plan, state: states.State, row: Waiting) -> str:
    why = f"max_items lets {plan.settings.max_items:,} fire in a poll" if plan.settings.max_items else ""
    if row.failures:
        why = "fetching it failed"
    place = f"number {backlog.place_of(row):,} of {state.waiting:,} in the backlog"
    return f"It was found, and waits as {place}{why and f': {why}'}. {_standing(plan, state)}"


def _standing(plan: Plan, state: states.State) -> str:
    """Return how the last poll went, and what the next one waits for."""
    if state.waiting_for:
        return f"Its poll waits for an agent. {state.waiting_for}"
    if state.error:
        polls = f"The last {state.failures} polls" if state.failures > 1 else "The last poll"
        past = f"{polls} failed: {state.error}"
    elif state.succeeded_at and state.first_listed_at:
        past = f"It last polled at {plan.clock(state.succeeded_at)}."
    else:
        past = "It has not polled yet."
    if state.idle:
        return f"{past} It does not poll by itself, since {state.idle}."
    return f"{past} The next poll is at {plan.clock(state.next_look_at)}." if state.next_look_at else past


def _at(plan: Plan, state: states.State, at: datetime) -> str:
    polls = TriggerRun.objects.filter(trigger=plan.trigger).order_by("-key")
    poll = history.between(polls, None, at + _NEAR).first()
    when = plan.clock(at)
    is_near = poll is not None and at - poll.created_at < _NEAR
    if not is_near and timezone.now() - at > _EMPTY_POLLS_KEPT and plan.spec.schedule:
        return f"No poll at {when} is on record; polls that found nothing are kept for a day."
    if poll is None:
        return f"There was no poll at or before {when}. {_standing(plan, state)}"
    outcome = _OUTCOMES.get(poll.status, poll.status)
    told = (
        f"at {plan.clock(poll.created_at)} {outcome}. {' '.join(each['message'] for each in poll.log[-3:])}"
    )
    if is_near:
        return f"The poll {told}".strip()
    idle = f" It does not poll by itself now, since {state.idle}." if state.idle else ""
    return f"There was no poll at {when}. The one before {told}".strip() + idle
