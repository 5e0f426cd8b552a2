"""What beat's three entries do. Upper layers add their part with a decorator, such as `@chores.sweep.add`."""

import threading
import time
from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from fluxo import db

_PRUNED_AT_ONCE = 500


class PeriodicTask:
    def __init__(self) -> None:
        self._parts: list[Callable[[], None]] = []
        self._running = threading.Lock()
        self._last_run = time.monotonic()

    def add(self, part: Callable[[], None]) -> Callable[[], None]:
        self._parts.append(part)
        return part

    def run_unless_run_within(self, seconds: float) -> None:
        if time.monotonic() - self._last_run > seconds and not self._running.locked():
            threading.Thread(target=self.run, daemon=True).start()

    def run(self) -> None:
        if not self._running.acquire(blocking=False):
            return
        self._last_run = time.monotonic()
        try:
            for part in self._parts:
                with db.log_and_continue(part.__name__):
                    part()
        finally:
            self._running.release()


tick = PeriodicTask()  # every second, in beat itself
sweep = PeriodicTask()  # every five seconds, on a worker
prune = PeriodicTask()  # every ten minutes, on a worker


def delete_in_batches(rows: QuerySet[Any]) -> None:
    """Short transactions, so that live work never waits long for a lock."""
    while keys := list(rows.values_list("pk", flat=True)[:_PRUNED_AT_ONCE]):
        with transaction.atomic():
            rows.filter(pk__in=keys).delete()
