"""The one way to wake a waiting step: an answer, a child's end and an awaited event all come through here.

A signal only says "look again"; what happened is in the approval, the child or the event. The sender inserts it
in its own transaction and locks no run. The task `fluxo.deliver` then makes the run ready. A signal stays until
the step has looked, and a worker reads the inbox under the run's lock before it lets a run wait. So a signal
that comes early, twice or during a write is never lost, and wakes the run no more than once.
"""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from fluxo import db
from fluxo.db import bulk, plain
from fluxo.db.compiled import Compiled, Slot
from fluxo.work import base, queues, wake
from runs.models import Run, Signal, Status, Subscription

_TASK = "fluxo.deliver"
_AT_ONCE = 500


def send(steps: Iterable[tuple[UUID, UUID]]) -> None:
    """Wake steps, each given by its run and its idempotency key. Call it in the transaction with the news."""
    _insert([Signal(run_id=run, topic=step) for run, step in steps])


def publish(topics: Iterable[UUID]) -> None:
    """Wake every step that has subscribed to one of these topics."""
    _insert([Signal(run_id=None, topic=topic) for topic in topics])


def _insert(signals: list[Signal]) -> None:
    if signals:
        bulk.insert(signals)
        wake.wake(_TASK)


@cache
def _locking_subscription() -> Compiled:
    return Compiled(
        Subscription.objects.filter(step__among=Slot("keys")).select_for_update().values_list("pk")
    )


def subscribe(run: UUID, step: UUID, topic: UUID) -> None:
    """Have the step woken once, by the next news of the topic. Call it in the transaction in which it looked."""
    if _locking_subscription()(keys=plain.keys([step])):
        return
    bulk.insert([Subscription(step=step, run_id=run, topic=topic)])
    if db.is_postgres():
        # News may be stored and delivered before this commits, so the step looks once more afterwards.
        bulk.insert([Signal(run_id=run, topic=step, delivered=True)])


def unsubscribe(step: UUID) -> None:
    Subscription.objects.filter(step=step).delete()


def read(runs: Collection[UUID]) -> dict[UUID, dict[int, UUID]]:
    """Return by run the signals that it has not used up: each one's id, and the step that it is for."""
    found: dict[UUID, dict[int, UUID]] = defaultdict(dict)
    for run, pk, step in (
        Signal.objects.filter(run__in=runs).values_list("run", "pk", "topic") if runs else ()
    ):
        found[run][pk] = step
    return found


def use_up(ids: Collection[int]) -> None:
    if ids:
        Signal.objects.filter(pk__in=ids).delete()


def _undelivered() -> QuerySet[Signal]:
    return Signal.objects.filter(delivered=False).order_by("pk")


class Deliver(base.Work):
    task = _TASK

    def __init__(self, queue: str) -> None:
        super().__init__(queue)
        self.topic = _TASK

    def is_due(self) -> bool:
        return _undelivered().values_list("pk").first() is not None

    def run(self) -> None:
        self.take_batches(self.take_batch, threading.Event())

    def take_batch(self) -> bool:
        if not self.is_due():
            return False
        with transaction.atomic():
            signals = list(_undelivered().select_for_update(skip_locked=True)[:_AT_ONCE])
            _deliver([signal for signal in signals if signal.run_id])
            _fan_out([signal for signal in signals if not signal.run_id])
        return bool(signals)


def _fan_out(news: list[Signal]) -> None:
    """Turn subscriptions into signals. News with more subscribers than a batch takes goes to the back."""
    if not news:
        return
    topics = {signal.topic for signal in news}
    waiting = list(Subscription.objects.filter(topic__in=topics).values_list("pk", flat=True)[:_AT_ONCE])
    taken = list(Subscription.objects.filter(pk__in=waiting).select_for_update(skip_locked=True))
    Subscription.objects.filter(pk__in=[each.pk for each in taken]).delete()
    Signal.objects.filter(pk__in=[signal.pk for signal in news]).delete()
    bulk.insert([Signal(run_id=each.run_id, topic=each.step) for each in taken])
    if len(waiting) == _AT_ONCE or len(taken) < len(waiting):
        bulk.insert([Signal(run_id=None, topic=topic) for topic in topics])


def _deliver(signals: list[Signal]) -> None:
    """A run that someone else has locked gets its signal with a later batch, so delivery waits for nobody."""
    if not signals:
        return
    runs = Run.objects.filter(key__in={signal.run_id for signal in signals}, finished_at=None)
    unfinished = set(runs.values_list("key", flat=True))
    locked = list(runs.select_for_update(skip_locked=True).values_list("key", "status", "queue"))
    asleep = {key: queue for key, status, queue in locked if status == Status.WAITING}
    Run.objects.filter(key__in=asleep).update(ready=True, due_at=None)
    reached = {key for key, _, _ in locked}
    Signal.objects.filter(pk__in=[each.pk for each in signals if each.run_id in reached]).update(
        delivered=True
    )
    use_up([each.pk for each in signals if each.run_id not in unfinished])
    wake.wake(*set(asleep.values()))


base.register(Deliver(queues.ACTIONS))
