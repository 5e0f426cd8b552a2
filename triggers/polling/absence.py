"""Why a polling trigger has no event for what someone asks about."""

from collections.abc import Callable
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from fluxo.db import history
from fluxo.db.keys import digest, short
from fluxo.expressions import show
from triggers import search
from triggers.models import Seen, Trigger, TriggerRun, TriggerState, Verdict
from triggers.pipeline import Plan
from triggers.polling import backlog
from triggers.polling import state as states
from triggers.polling.memory import Memory
from triggers.polling.models import Waiting
from triggers.polling.store import Store, owners
from triggers.spec import events
from triggers.spec.kinds import Absence, Question

_OUTCOMES = {"waiting": "is waiting", "running": "is running", "aborted": "was aborted"}
_NEAR = timedelta(minutes=1)
_EMPTY_POLLS_KEPT = timedelta(days=1)


def explain(plan: Plan, question: Question, store_keys: Callable[[str], list[str]]) -> Absence | None:
    state = states.read(plan)
    if question.at:
        return Absence(_at(plan, state, question.at))
    if name := question.event_id or question.text:
        primed_at = state.primed and state.first_listed_at
        before = f" What was there before {plan.clock(primed_at)} starts nothing." if primed_at else ""
        nothing = f"No poll that is on record found {show(name)}.{before} {_standing(plan, state)}"
        return _about_item(plan, state, name, store_keys(name)) or Absence(nothing, match="none")
    if question.subject and not (state.error or state.waiting_for):
        return None
    return Absence(_standing(plan, state), match="none" if question.subject else "exact")


def concerned(triggers: QuerySet[Trigger], name: str, keys: list[str]) -> set[int]:
    """Return those of the triggers that know the item from their ledger, their backlog or their store."""
    memories = TriggerState.objects.filter(trigger__in=triggers).values_list("pk", "data")
    ledger = {key: pk for pk, data in memories for key in _identities(pk, Memory.in_data(data), name)}
    waiting = Waiting.objects.filter(trigger__in=triggers, id_key=digest(name)).values_list(
        "trigger", flat=True
    )
    return {*(ledger[key] for key in search.in_ledger(list(ledger))), *waiting, *owners(triggers, keys)}


def _identities(trigger_id: int, memory: Memory, name: str) -> list[UUID]:
    return events.identities(trigger_id, memory.source.hex if memory.source else "", name)


def _about_item(plan: Plan, state: states.State, name: str, keys: list[str]) -> Absence | None:
    memory, waiting = Memory.read(plan.trigger.pk), backlog.of(plan.trigger.pk)
    if row := waiting.filter(id_key=digest(name)).first():
        return Absence(_waits(plan, state, row))
    ledger = Seen.objects.filter(identity__in=_identities(plan.trigger.pk, memory, name))
    if seen := ledger.exclude(verdict=Verdict.PRIMED).first():
        outcome = f"started run {short(seen.run)}" if seen.run else f"got the verdict {seen.verdict}"
        summary = (
            f"It was found at {plan.clock(seen.seen_at)} and {outcome}; the rest of its history is pruned."
        )
        return Absence(summary, seen.verdict)
    store = Store(plan.trigger.pk, empty=memory.source is None)
    if any(entry.primed for entry in (*store.get_many(keys).values(), *store.with_alt(*keys))):
        when = f", on {plan.clock(memory.first_listed_at)}" if memory.first_listed_at else ""
        return Absence(f"Not started: it was already there at the first poll{when}.", Verdict.PRIMED)
    if row := history.containing(waiting, name, data=("found",)).first():
        lead = f"Only text matches: no item has the id {show(name)}, but one holds it."
        return Absence(f"{lead} {_waits(plan, state, row)}", match="text")
    return None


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
