"""A polling trigger's state as people see it, and its reset."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import transaction

from fluxo import jsontext
from triggers.models import Cause, TriggerState
from triggers.pipeline import Actor, Plan
from triggers.polling import backlog, failures, requests
from triggers.polling.memory import Memory, changing


@dataclass(frozen=True)
class State:
    first_listed_at: datetime | None
    primed: bool
    succeeded_at: datetime | None
    last_item: str | None
    waiting: int
    failures: int
    error: str
    needs_someone: bool
    waiting_for: str
    idle: str | None  # why it does not poll by itself
    not_before: datetime | None
    next_look_at: datetime | None
    cursor: dict[str, Any]


def read(plan: Plan) -> State:
    row = TriggerState.objects.get(pk=plan.trigger.pk)
    memory = Memory.of(row)
    idle = requests.why_idle(plan) or (None if plan.spec.schedule else "it has no schedule")
    return State(
        first_listed_at=memory.first_listed_at,
        primed=memory.primed,
        succeeded_at=memory.succeeded_at,
        last_item=memory.last_item,
        waiting=backlog.of(plan.trigger.pk).count(),
        failures=memory.failures,
        error=row.error,
        needs_someone=bool(row.error) and memory.needs_someone,
        waiting_for=row.waiting_for,
        idle=idle,
        not_before=memory.not_before,
        next_look_at=None if idle else _next_poll(plan, row, memory.not_before),
        cursor=failures.masked(plan, memory.cursor),
    )


def _next_poll(plan: Plan, row: TriggerState, not_before: datetime | None) -> datetime | None:
    if not (not_before and row.next_fire_at and row.next_fire_at < not_before):
        return row.next_fire_at
    assert plan.spec.schedule and row.schedule_set_at
    return next(plan.spec.schedule.times_after(not_before, plan.zone, row.schedule_set_at), None)


def for_page(plan: Plan) -> dict[str, Any]:
    state = read(plan)
    times = {name: plan.clock(value) for name, value in vars(state).items() if isinstance(value, datetime)}
    cursor = jsontext.pretty(state.cursor) if state.cursor else ""
    return {"plan": plan, "state": state, "times": times, "cursor": cursor}


@transaction.atomic
def reset(plan: Plan, actor: Actor) -> None:
    """Forget the source's state. The ledger stays, so an id that has had its verdict starts nothing again."""
    requests.withdraw(plan.trigger.pk, f"The state was reset by {actor.name}.")
    with changing(plan.trigger.pk) as (memory, row):
        memory.forget_source()
        memory.failures, memory.not_before, row.error = 0, None, ""
        dropped, _ = backlog.of(plan.trigger.pk).delete()
    record = plan.new_trigger_run(Cause.BY_HAND, {"reset": True, "dropped": dropped}, actor)
    record.note(f"The state was reset by {actor.name}. Waiting items dropped: {dropped:,}.")
    record.save(force_insert=True)
    requests.ask_if_scheduled(plan)
