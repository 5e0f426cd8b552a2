"""The one-second tick: reads the index of due times and lets each trigger's kind act on them.

Any number of beats may tick. A due time's row is locked while it fires, and moves on in that transaction.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from fluxo.core.definitions import cache
from fluxo.core.models import Heartbeat
from fluxo.db import bulk
from fluxo.db.isolation import isolate
from fluxo.work import periodic
from fluxo.work.health import DOWN_AFTER, TICK
from triggers.models import Outage, TriggerState
from triggers.pipeline import fire
from triggers.pipeline.plans import Plan, plan_of, preload
from triggers.spec.kinds import Due

_TRIGGERS_AT_ONCE = 500
_TIMES_AT_ONCE = 1000
_BROKEN_PAUSE = timedelta(minutes=1)


@periodic.tick.add
def tick() -> None:
    while True:
        now = _beat()
        if not TriggerState.objects.filter(next_fire_at__lte=now).exists() or not _fire_due(now):
            return


def _beat() -> datetime:
    """Note the tick, and the outage if the last one is long ago. Between batches too: busy is not down."""
    with transaction.atomic():
        last, _ = Heartbeat.objects.select_for_update().get_or_create(
            name=TICK, defaults={"seen_at": timezone.now()}
        )
        now = timezone.now()
        if now - last.seen_at > DOWN_AFTER:
            Outage.objects.create(began=last.seen_at, ended=now)
        Heartbeat.objects.filter(name=TICK).update(seen_at=now)
    return now


def _fire_due(now: datetime) -> bool:
    due = TriggerState.objects.filter(next_fire_at__lte=now).order_by("next_fire_at").defer("data")
    with transaction.atomic():
        states = list(due.select_for_update(skip_locked=True)[:_TRIGGERS_AT_ONCE])
        if not states:
            return False
        cache.refresh()  # an edit locks the same rows, so from here on none can slip in
        preload({state.trigger_id for state in states})
        outages = list(Outage.objects.filter(ended__gte=states[0].next_fire_at))
        isolate(states, lambda some: _fire(some, outages, now), _postpone)
    return True


@transaction.atomic
def _fire(states: Sequence[TriggerState], outages: list[Outage], now: datetime) -> None:
    firings, moved = [], []
    for state in states:
        plan = plan_of(state.trigger_id)
        times, following = _due_times(plan, state, outages, now, limit=_TIMES_AT_ONCE // len(states))
        firings += plan.kind.on_schedule(plan, times)
        moved.append(TriggerState(trigger_id=state.trigger_id, next_fire_at=following))
    fire(firings)
    bulk.update(moved, ["next_fire_at"])


def _postpone(state: TriggerState, error: Exception) -> None:
    TriggerState.objects.filter(pk=state.pk).update(
        next_fire_at=timezone.now() + _BROKEN_PAUSE,
        error="Its schedule could not be fired; the log of beat says why.",
    )


def _due_times(
    plan: Plan, state: TriggerState, outages: list[Outage], now: datetime, limit: int
) -> tuple[list[Due], datetime | None]:
    """The times to act on, and the one after them."""
    assert plan.spec.schedule and state.next_fire_at and state.schedule_set_at
    after = state.next_fire_at if plan.kind.counts_every_time else now
    later = plan.spec.schedule.times_after(after, plan.zone, state.schedule_set_at)
    time: datetime | None = state.next_fire_at
    times: list[Due] = []
    while time and time <= now and len(times) < limit:
        following = next(later, None)
        outage = next((outage for outage in outages if outage.began < time <= outage.ended), None)
        is_last = outage is not None and (following is None or following > outage.ended)
        times.append(Due(time, outage, is_last))
        time = following
    return times, time
