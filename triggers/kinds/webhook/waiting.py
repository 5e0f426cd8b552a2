"""Callers that wait for their run's response.

One thread asks the database about all of them at once. It asks often about a new caller and seldom about an old
one, so a quick run is noticed quickly, thousands of slow ones cost little, and no message can be lost.
"""

import heapq
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count
from uuid import UUID

from django.db import connection
from django.utils import timezone

from fluxo import db
from fluxo.core.credentials.vault import CredentialError
from fluxo.web.messages import Response
from runs.callers import store
from runs.callers.models import Caller
from runs.models import Run, Status
from triggers.kinds.webhook.handshakes import SANDBOX
from triggers.models import Event, Verdict
from triggers.pipeline import Firing

# How long after its deadline a caller gives up on the watcher, which may be waiting for the database.
_GRACE = 1.0
_PAUSES = [0.002 * 2**n for n in range(8)]
_IDLE_SECONDS = 10
_KEYS_PER_QUERY = 500
_PROGRESS = (
    f"SELECT caller.event, caller.response, event.verdict, run.status FROM {Caller._meta.db_table} caller "
    f"LEFT JOIN {Event._meta.db_table} event ON event.key = caller.event "
    f"LEFT JOIN {Run._meta.db_table} run ON run.key = event.run WHERE caller.event IN ({{}})"
)


@dataclass(eq=False)
class Wait:
    event: UUID
    trigger_run: UUID
    seconds: float
    is_duplicate: bool
    began: float = field(default_factory=time.monotonic)
    hung_up: bool = False
    # The run's response, or None for the usual one.
    outcome: Future[Response | None] = field(default_factory=Future)

    @property
    def is_over(self) -> bool:
        return self.hung_up or time.monotonic() >= self.began + self.seconds

    @property
    def patience(self) -> float:
        return self.began + self.seconds + _GRACE - time.monotonic()

    def next_check(self) -> float:
        """Return a time about an eighth of its age away, on a grid, so that many callers share a query."""
        now = time.monotonic()
        pause = max(each for each in _PAUSES if each <= max((now - self.began) / 8, _PAUSES[0]))
        return min((now // pause + 1) * pause, max(self.began + self.seconds, now + _PAUSES[0]))


def register(firings: Sequence[Firing]) -> list[Wait | None]:
    """Say for each call what it waits for, if anything. Call it in the transaction that stores them."""
    waits = [_wait_of(firing) for firing in firings]
    now = timezone.now()
    gone_at = {wait: now + timedelta(seconds=wait.seconds + _GRACE) for wait in waits if wait}
    store.arrive({wait.event: at for wait, at in gone_at.items() if not wait.is_duplicate})
    repeats = sorted((wait for wait in gone_at if wait.is_duplicate), key=lambda wait: wait.event)
    in_vain = {wait for wait in repeats if not store.join(wait.event, gone_at[wait])}
    return [None if wait in in_vain else wait for wait in waits]


def _wait_of(firing: Firing) -> Wait | None:
    respond = firing.plan.settings.respond
    if not respond or len(firing.decisions) != 1:
        return None
    [decision], key, seconds = firing.decisions, firing.trigger_run.key, respond.within.total_seconds()
    if first := decision.first:
        return (
            Wait(first.event, key, seconds, True) if first.fingerprint == decision.case.fingerprint else None
        )
    may_start = decision.hold and decision.hold.planned_at < decision.case.now + respond.within
    return Wait(decision.case.key, key, seconds, False) if decision.run or may_start else None


class _Watcher:
    def __init__(self) -> None:
        self._due: list[tuple[float, int, Wait]] = []
        self._numbers = count()
        self._changed = threading.Condition()
        self._is_running = False

    def watch(self, wait: Wait) -> None:
        """Have `wait.outcome` set. Call it again after setting `hung_up`, so that the run learns of that at once."""
        with self._changed:
            heapq.heappush(self._due, (0 if wait.hung_up else wait.next_check(), next(self._numbers), wait))
            self._changed.notify()
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._run, name="waiting-callers", daemon=True).start()

    def _run(self) -> None:
        while (waits := self._take_due()) is not None:
            over = [wait for wait in waits if wait.is_over]
            with db.log_and_continue("Responding to callers"):
                _check(waits, over)
            for wait in over:
                _settle(wait, None)
            for wait in waits:
                if not wait.outcome.done():
                    self.watch(wait)
        connection.close()

    def _take_due(self) -> list[Wait] | None:
        """Return the waits that are due, once there are any. None means that the thread is to end."""
        with self._changed:
            while not self._due or self._due[0][0] > time.monotonic():
                pause = self._due[0][0] - time.monotonic() if self._due else _IDLE_SECONDS
                if not self._changed.wait(pause) and not self._due:
                    self._is_running = False
                    return None
            now = time.monotonic()
            due: set[Wait] = set()
            while self._due and self._due[0][0] <= now and len(due) < _KEYS_PER_QUERY:
                due.add(heapq.heappop(self._due)[2])
        return [wait for wait in due if not wait.outcome.done()]


def _check(waits: list[Wait], over: list[Wait]) -> None:
    if (
        over
    ):  # Leaving comes first: a response that was given before it counts as delivered, so it must be read.
        store.leave(wait.event for wait in over)
    progress = {event: rest for event, *rest in _progress([wait.event for wait in waits])}
    # Such a run may be retried, and must not believe then that its caller is still there.
    stopped = {
        event for event, (_, _, status) in progress.items() if status in (Status.FAILED, Status.CANCELLED)
    }
    if leaving := [wait.event for wait in set(waits) - set(over) if wait.event in stopped]:
        store.leave(leaving)
    for wait in waits:
        sealed, verdict, status = progress.get(wait.event, (None, None, None))
        if sealed:
            _settle(wait, _opened(sealed))
        elif status == Status.FAILED and not wait.is_duplicate:
            _settle(wait, Response.error(500, "The run failed before it responded.", key=wait.trigger_run))
        elif status not in (Status.QUEUED, Status.RUNNING, Status.WAITING) and verdict != Verdict.HELD:
            _settle(wait, None)


def _progress(events: list[UUID]) -> Iterator[tuple[UUID, str | None, str | None, str | None]]:
    """This runs every few milliseconds, and the ORM would take longer to write it than the database to answer."""
    if not events:
        return
    with connection.cursor() as cursor:
        keys = events if db.is_postgres() else [event.hex for event in events]
        cursor.execute(_PROGRESS.format(", ".join(["%s"] * len(keys))), keys)
        for event, sealed, verdict, status in cursor.fetchall():
            yield UUID(str(event)), sealed, verdict, status


def _opened(sealed: str) -> Response | None:
    with suppress(CredentialError):
        response = store.unseal(sealed)
        response.headers |= SANDBOX
        return response
    return None


def _settle(wait: Wait, response: Response | None) -> None:
    if not wait.outcome.done():
        wait.outcome.set_result(response)


watch = _Watcher().watch
