"""The tasks that beat schedules. Upper layers add their part with a decorator, such as `@periodic.sweep.add`."""

import threading
import time
from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet, UUIDField

from fluxo import db
from fluxo.work import base, counters, node, queues

_PRUNED_AT_ONCE = 1000
_PAUSE_PER_SECOND = 3
# A worker starts a periodic task by itself when beat's message is this late.
_LATE_SECONDS = 5


class PeriodicTask(base.Work):
    def __init__(self, task: str, seconds: int) -> None:
        self.task, self.seconds = task, seconds
        super().__init__(queues.HOUSEKEEPING)
        self.topic = task
        self._parts: list[Callable[[], None]] = []
        self._running = threading.Lock()

    def add(self, part: Callable[[], None]) -> Callable[[], None]:
        self._parts.append(part)
        return part

    def is_due(self) -> bool:
        # The clock may have been set back since the last start.
        late = abs(time.time() - counters.read(f"started:{self.task}")) > self.seconds + _LATE_SECONDS
        return late and not self._running.locked()

    def run(self) -> None:
        if not self._running.acquire(blocking=False):
            return
        try:
            # Pruning must go on when the disk is too full for this note.
            with db.log_and_continue(self.task):
                if self is not tick:  # which has a heartbeat instead
                    counters.put({f"started:{self.task}": int(time.time())})
            for part in self._parts:
                with db.log_and_continue(part.__name__):
                    part()
            self.has_moved = True
        finally:
            self._running.release()


tick = PeriodicTask("fluxo.tick", 1)  # beat runs it in its own process
sweep = PeriodicTask("fluxo.sweep", 5)
prune = PeriodicTask("fluxo.prune", 600)
base.register(sweep)
base.register(prune)


def delete_in_batches(rows: QuerySet[Any]) -> None:
    """Short transactions with pauses, so that live work neither waits for a lock nor loses much of the machine."""
    # History goes on after the last batch, or each would start by passing all that is kept or dead.
    is_history = rows.model._meta.pk.name == "key" and isinstance(rows.model._meta.pk, UUIDField)
    left = rows = rows.order_by("pk") if is_history else rows
    while not node.stopping.is_set():
        began = time.monotonic()
        if not (keys := list(left.values_list("pk", flat=True)[:_PRUNED_AT_ONCE])):
            return
        with transaction.atomic():
            rows.filter(**{"pk__among" if is_history else "pk__in": keys}).delete()
        left = rows.filter(pk__gt=keys[-1]) if is_history else rows
        if len(keys) == _PRUNED_AT_ONCE:
            node.stopping.wait((time.monotonic() - began) * _PAUSE_PER_SECOND)
