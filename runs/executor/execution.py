"""One run in a worker's hands.

`advance` computes, outside any transaction. `write` performs the steps that only touch the database, and `settle`
gives the rows to store, both in the transaction of a batch. A call starts only when all that led to it is stored.
"""

import time
from collections import deque
from datetime import datetime
from functools import partial
from itertools import chain
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from fluxo.core.catalog import catalog
from fluxo.db import bulk
from fluxo.schema.problems import Refused
from fluxo.work import leases
from runs import journal
from runs.actions.base import StepError
from runs.executor import recent
from runs.files.store import stored_apart
from runs.interpreter.attempts import Attempt
from runs.interpreter.interpreter import Interpreter
from runs.interpreter.records import Address, Record, State
from runs.journal import Entry
from runs.models import Run, Status, StepRecord
from runs.workflows.program import program

CHANGING_FIELDS = (
    "status",
    "error",
    "retrying",
    "finished_at",
    "queue",
    "ready",
    "due_at",
    "lease",
    "claims",
    *journal.FIELDS,
)
_RECORDS_PER_WRITE = 1000
_BYTES_PER_WRITE = 1024**2
# How often a run that is busy with a call reads its inbox for another step.
_LISTEN_SECONDS = 0.5
_STOPPED = f"Its worker stopped {leases.MAX_CLAIMS} times during this step."


def end(run: Run, status: Status) -> None:
    run.status, run.finished_at, run.retrying = status, timezone.now(), None
    _let_go(run, until=None)


def _let_go(run: Run, until: datetime | None) -> None:
    run.ready, run.due_at, run.lease, run.claims = False, until, None, 0


class Execution:
    def __init__(self, run: Run) -> None:
        self.run = run  # as it is stored
        self.seconds = 0.0  # spent computing
        self.size = 0  # of what is unwritten
        self.under_way: set[Address] = set()
        self._unwritten: list[Entry] = []
        self._written_at = time.monotonic()
        self.rewind()

    def rewind(self) -> None:
        """Forget all but the unwritten records. The next `advance` finds its place again from the database."""
        self._loaded: Interpreter | None = None
        self._calls: deque[Attempt] = deque()
        self._writes: deque[Attempt] = deque()
        self._performed: list[Entry] = []  # in the transaction that is open
        self._other_queue: str | None = None
        self._signals: set[int] = set()
        self._is_drained = False

    @property
    def _interpreter(self) -> Interpreter:
        if self._loaded is None:
            self._loaded = self._load()
        return self._loaded

    def _load(self) -> Interpreter:
        run = self.run
        if run.claims > leases.MAX_CLAIMS + 1:
            raise Refused(_STOPPED)
        kept = recent.take(run.key)
        records = chain(
            journal.opened(run, kept.position if kept else 0), (each.record for each in self._unwritten)
        )
        if kept:
            interpreter = kept.interpreter
        else:
            known = partial(catalog, run.organization_id)
            interpreter = Interpreter(
                run, program(run.version_id), known, timezone.now, store_files=stored_apart
            )
        interpreter.take_over(run, records, busy=self.under_way)
        # A worker that died may have been doing any of these.
        self._suspects = set(interpreter.progress.open) if run.claims > 1 else set()
        return interpreter

    @property
    def is_loaded(self) -> bool:
        return self._loaded is not None

    @property
    def can_advance(self) -> bool:
        return self._loaded is None or not self._is_drained or self._loaded.has_work

    def advance(self, seconds: float) -> None:
        """Decide and compute for about this long, and put aside the attempts that need more."""
        began = time.monotonic()
        self._interpreter.follow(program(self.run.version_id))
        while work := self._interpreter.next():
            if isinstance(work, Record):
                self._keep(work)
            else:
                self._begin(work)
            is_full = self.size > _BYTES_PER_WRITE or len(self._unwritten) >= _RECORDS_PER_WRITE
            if is_full or time.monotonic() > began + seconds:
                break
        self._is_drained = not self._interpreter.has_work
        self.seconds += time.monotonic() - began

    def _begin(self, attempt: Attempt) -> None:
        action, is_suspect = attempt.action, attempt.todo.address in self._suspects
        self._suspects.discard(attempt.todo.address)
        if is_suspect and action.effect == "outside":
            attempt.lost = self.run.claims - 1
        if is_suspect and self.run.claims > leases.MAX_CLAIMS:
            self._keep(attempt.failure(StepError(_STOPPED)))
        elif action.effect == "none":
            self._keep(attempt.perform())
        elif action.effect == "database":
            if failure := attempt.prepare():
                self._keep(failure)
            else:
                self._writes.append(attempt)
        elif action.queue == self.run.queue:
            self._calls.append(attempt)
        else:
            self._other_queue = action.queue

    def _keep(self, record: Record) -> None:
        self.receive(Entry.of(record))

    def receive(self, entry: Entry) -> None:
        """Take the outcome of a call or of a computation."""
        self.under_way.discard(entry.record.address)
        self._unwritten.append(entry)
        self.size += entry.size
        if self._loaded:
            self._loaded.add(entry.record)

    def next_call(self) -> Attempt | None:
        while self._calls and not self._unwritten:
            if self._interpreter.is_open((attempt := self._calls.popleft()).todo):
                self.under_way.add(attempt.todo.address)
                return attempt
        return None

    def needs_write(self, leaving: bool) -> bool:
        if self._loaded is None:
            return False
        if self._unwritten or self._writes:
            return True
        if self.under_way:
            return self._loaded.listens and time.monotonic() > self._written_at + _LISTEN_SECONDS
        return leaving or not (self._calls or self._loaded.has_work)

    def write(self, until: float) -> None:
        """Perform the steps that only touch the database: one, and more while there is time."""
        size = 0
        while self._writes:
            attempt = self._writes.popleft()
            if not self._interpreter.is_open(attempt.todo):
                continue
            previous, record = attempt.todo.previous, attempt.perform(within=transaction.atomic)
            if not _waits_as_before(record, previous):
                self._performed.append(entry := Entry.of(record))
                size += entry.size
            self._interpreter.add(record)
            if size > _BYTES_PER_WRITE or time.monotonic() > until:
                break

    @property
    def listens(self) -> bool:
        return self._interpreter.listens

    def used_signals(self) -> set[int]:
        """Give up the signals that their steps have now acted on."""
        if not self._is_drained or self._writes:
            return set()
        used, self._signals = self._signals, set()
        return used

    def hear(self, signals: dict[int, UUID]) -> None:
        if new := signals.keys() - self._signals:
            self._signals |= new
            self._is_drained = False
            self._interpreter.signal(signals[pk] for pk in new)

    def settle(self, leaving: bool) -> tuple[Run, list[StepRecord]]:
        """Return the run as it is to be stored, and its new rows. With `leaving`, it keeps no lease for new work."""
        run, interpreter = bulk.copy(self.run), self._interpreter
        rows = journal.append(run, [*self._unwritten, *self._performed])
        cause = interpreter.progress.cause
        run.error = cause and cause.as_json()
        last = (todo.previous for todo in interpreter.progress.open.values())
        run.retrying = any(each.status == State.RETRYING and each.has_begun for each in last if each) or None
        has_more = bool(self._calls or self._writes or interpreter.has_work or self._signals)
        if interpreter.progress.finished:
            end(run, Status.FAILED if cause else Status.SUCCEEDED)
        elif self.under_way or (has_more and not leaving):
            run.due_at = timezone.now() + leases.duration()
            run.claims = 1 if self._unwritten or self._performed else run.claims
        elif has_more or self._other_queue:
            _let_go(run, until=None)
            run.queue, run.ready = run.queue if has_more else self._other_queue or run.queue, True
        else:
            run.status = Status.WAITING
            _let_go(run, interpreter.due_at)
        return run, rows

    def committed(self, run: Run) -> None:
        self.run, self._unwritten, self._performed = run, [], []
        self.size, self._written_at = 0, time.monotonic()
        if not (run.lease or run.finished_at):
            recent.keep(run.key, self._interpreter, run.position)


def _waits_as_before(record: Record, previous: Record | None) -> bool:
    """A step that was woken for nothing leaves no record."""
    if previous is None or not record.status == previous.status == State.WAITING:
        return False
    return (record.due_at, record.output) == (previous.due_at, previous.output)
