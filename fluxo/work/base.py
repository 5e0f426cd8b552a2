"""What all kinds of work share: a named task on a named queue, which claims rows for a bounded time."""

import threading
import time
from collections.abc import Callable
from datetime import datetime

from fluxo import db
from fluxo.work import node

# A task claims for this long, and then leaves the rest to a new task at the back of the pool's queue.
SHIFT_SECONDS = 5.0
# A task that found work keeps checking for this long, so one message in that time is enough.
LINGER_SECONDS = 0.05
_SHORTEST_PAUSE, _LINGER_PAUSE = 0.001, 0.01
_IDLE_PAUSE = 0.5


class Work:
    """One kind of rows on one queue, and the Celery task that takes them."""

    task: str
    is_announced_early = False  # then its task may start before the rows are committed; see `wake.ahead`

    def __init__(self, queue: str) -> None:
        self.queue = queue
        self.topic = queue  # what `wake` is given to announce this work
        self.name = f"{self.task} on {queue}"
        self.has_moved = False  # since the last heartbeat, for `health`
        self._lock = threading.Lock()
        self._woken: threading.Event | None = None  # of the task that is claiming
        self._shift_end = self._requested_until = 0.0

    def is_due(self) -> bool:
        """Whether any row waits for this task. It costs one read of an index."""
        raise NotImplementedError

    def next_due_at(self) -> datetime | None:
        """Return the time of the next row, for work that must not wait for the worker's next regular check."""
        return None

    def run(self) -> None:
        """The body of the task."""
        raise NotImplementedError

    @property
    def is_claiming(self) -> bool:
        return self._woken is not None and time.monotonic() < self._shift_end

    def start_here(self) -> None:
        """Start the task in this worker's pool, unless one is claiming already or waits in that pool."""
        with self._lock:
            if self._wake_claimer() or time.monotonic() < self._requested_until or node.stopping.is_set():
                return
            self._requested_until = time.monotonic() + SHIFT_SECONDS
        node.start_task(self.task, self.queue)

    def run_as_task(self) -> None:
        self._requested_until = 0.0
        with db.log_and_continue(self.name):
            self.run()

    def _wake_claimer(self) -> bool:
        if self._woken is None or not self.is_claiming:
            return False
        self._woken.set()
        return True

    def take_batches(
        self, take_batch: Callable[[], bool], woken: threading.Event, in_hand: Callable[[], int] = int
    ) -> None:
        """Call `take_batch` until it finds nothing and nothing is in hand, or until the shift is over.

        One task of a process claims at a time, since more would only make the batches smaller.
        """
        with self._lock:
            if self._wake_claimer():
                return
            self._woken, self._shift_end = woken, (end := time.monotonic() + SHIFT_SECONDS)
        try:
            self._repeat(take_batch, woken, in_hand, end)
        finally:
            with self._lock:
                self._woken = None if self._woken is woken else self._woken
        if woken.is_set() or time.monotonic() >= end:
            self.start_here()

    def _repeat(
        self, take_batch: Callable[[], bool], woken: threading.Event, in_hand: Callable[[], int], end: float
    ) -> None:
        linger_until, pause = time.monotonic() + LINGER_SECONDS * self.is_announced_early, _SHORTEST_PAUSE
        while time.monotonic() < end and not node.stopping.is_set():
            woken.clear()
            found = False
            with db.log_and_continue(self.name, keep_connection=True):
                found, self.has_moved = take_batch(), True
            if found:
                linger_until, pause = time.monotonic() + LINGER_SECONDS, _LINGER_PAUSE
            elif time.monotonic() < linger_until:
                woken.wait(pause)
                pause = min(pause * 1.5, _LINGER_PAUSE)
            elif in_hand():
                db.release()
                woken.wait(_IDLE_PAUSE)
            else:
                return


# By the task's name and the queue. Each layer adds its own when it is imported.
registry: dict[tuple[str, str], Work] = {}


def register(work: Work) -> None:
    registry.setdefault((work.task, work.queue), work)


def announced_by(topic: str) -> list[Work]:
    return [work for work in registry.values() if work.topic == topic]
