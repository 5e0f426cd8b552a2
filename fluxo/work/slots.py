"""Threads for work that waits on the network, shared so that one group's trouble stays its own."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from fluxo import db
from fluxo.work import leases
from fluxo.work.leases import L
from fluxo.work.queues import Lane

R = TypeVar("R")


class Slots(Generic[L, R]):
    def __init__(self, model: type[L], lane: Lane, total: int, per_group: int) -> None:
        self.model, self.lane, self.total, self.per_group = model, lane, total, per_group
        self._threads = ThreadPoolExecutor(total, thread_name_prefix=lane.queue)
        self._busy: dict[Future[R], L] = {}
        self._groups: Counter[int] = Counter()
        self._renewed = time.monotonic()

    def __len__(self) -> int:
        return len(self._busy)

    @property
    def free(self) -> int:
        return self.total - len(self._busy)

    def room(self, group: int) -> int:
        # The last quarter is kept for groups that have nothing going.
        return (self.per_group if self.free > self.total // 4 else 1) - self._groups[group]

    def start(self, row: L, work: Callable[[], R]) -> None:
        future = self._threads.submit(_then_release, work)
        self._busy[future] = row
        self._groups[row.group] += 1
        future.add_done_callback(lambda _: self.lane.wake())

    def finished(self) -> list[tuple[L, R]]:
        done = [(self._busy.pop(future), future) for future in list(self._busy) if future.done()]
        self._groups -= Counter(row.group for row, _ in done)
        return [(row, future.result()) for row, future in done]

    def renew_leases(self) -> None:
        if time.monotonic() - self._renewed > leases.duration().total_seconds() / 4:
            if self._busy:
                leases.renew(self.model, self._busy.values())
            self._renewed = time.monotonic()

    def give_back(self) -> None:
        if self._busy:
            leases.give_back(self.model, self._busy.values())


def _then_release(work: Callable[[], R]) -> R:
    try:
        return work()
    finally:
        db.release()
