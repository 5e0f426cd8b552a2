"""Hands out what a run can do now, and takes in what came of it.

    interpreter = Interpreter(run, program, catalog, clock, records)
    while work := interpreter.next():
        interpreter.add(work.perform() if isinstance(work, Attempt) else work)

After that the run has finished, or waits for `due_at` or a `signal`. The caller keeps each record that it adds.
"""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from uuid import UUID

from fluxo.core.catalog import Catalog
from fluxo.schema.specs import write_size
from runs.interpreter import limits
from runs.interpreter.attempts import Attempt, idempotency_key
from runs.interpreter.decisions import decide
from runs.interpreter.progress import Progress
from runs.interpreter.records import Address, Kind, Record, State
from runs.interpreter.scopes import FileStore, Scopes
from runs.interpreter.walk import Todo
from runs.models import Run
from runs.workflows.program import Program

# A smaller result is not worth cutting down to what later steps read.
_KEPT_WHOLE = 2048


class Interpreter:
    def __init__(
        self,
        run: Run,
        program: Program,
        catalog: Callable[[], Catalog],
        clock: Callable[[], datetime],
        records: Iterable[Record] = (),
        store_files: FileStore | None = None,
    ) -> None:
        self.progress = Progress(program.outline)
        self.held_bytes = 0
        self._scopes = Scopes(run, program, self.progress, catalog, clock, store_files)
        self._parameters: Record | None = None
        self._order = itertools.count()
        self.take_over(run, records)

    def take_over(self, run: Run, records: Iterable[Record], busy: Collection[Address] = ()) -> None:
        """Catch up on records that were added elsewhere, and hand out anew every open todo that is not `busy`."""
        self._scopes.run = run
        for record in records:
            self._fold(record)
        if self._parameters:
            run.parameters = self._parameters.output
        self._ready: deque[Todo] = deque()
        self._timers: list[tuple[datetime, int, Todo]] = []
        self._asleep: dict[Todo, int] = {}  # each with the number of its latest timer
        self._paused: dict[UUID, Todo] = {}
        self._schedule(todo for address, todo in self.progress.open.items() if address not in busy)

    def follow(self, program: Program) -> None:
        """Go on with the version as it is stored now. It has the same steps, but what they name can be renamed."""
        self._scopes.program = program

    def add(self, record: Record) -> None:
        self._schedule(self._fold(record))

    def next(self) -> Record | Attempt | None:
        """Return a decision's record, or an attempt to perform, or None if nothing more is due."""
        self._wake_due()
        while self._ready:
            if self.is_open(todo := self._ready.popleft()):
                return self._work_for(todo)
        return None

    def is_open(self, todo: Todo) -> bool:
        """Say whether the run still needs this todo. A limit can end a branch whose attempt was handed out."""
        return self.progress.open.get(todo.address) is todo

    def signal(self, keys: Iterable[UUID]) -> None:
        """Make due the waiting steps that have these idempotency keys."""
        for key in keys:
            if (todo := self._paused.pop(key, None)) and self._asleep.pop(todo, None) is not None:
                self._ready.append(todo)

    @property
    def has_work(self) -> bool:
        self._wake_due()
        return bool(self._ready)

    @property
    def listens(self) -> bool:
        """Whether a step waits that a signal could wake."""
        return bool(self._paused)

    @property
    def due_at(self) -> datetime | None:
        """When the next wait, backoff or pause ends."""
        while self._timers and self._asleep.get(self._timers[0][2]) != self._timers[0][1]:
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else None

    def _work_for(self, todo: Todo) -> Record | Attempt:
        if limit := self._limit_passed(todo):
            return todo.record(self._scopes.clock(), status=State.FAILED, error=limit).but(kind=Kind.LIMIT)
        return decide(todo, self._scopes) or Attempt(todo, self._scopes)

    def _limit_passed(self, todo: Todo) -> str | None:
        progress = self.progress
        is_step = todo.kind in (Kind.ATTEMPT, Kind.WHEN, Kind.ELEMENTS)
        if is_step and progress.steps_done + len(progress.open) > limits.MAX_STEPS:
            return f"A run has at most {limits.MAX_STEPS:,} steps, and this one needs more."
        if self.held_bytes > limits.MAX_HELD_BYTES + (limits.MAX_RESULT_BYTES if progress.cause else 0):
            return f"The results that later steps read have more than {write_size(limits.MAX_HELD_BYTES)} together."
        return None

    def _fold(self, record: Record) -> list[Todo]:
        if record.kind == Kind.PARAMETERS:
            self._parameters = record
        if record.is_final and record.output is not None:
            size = record.output_size()
            if size > _KEPT_WHOLE and record.kind == Kind.ATTEMPT and not self.progress.can_reopen(record):
                record = record.but(output=self._scopes.program.result_read(record.step, record.output))
                size = record.output_size()
            self.held_bytes += size
            self._scopes.secrets.note(record)
        if record.request is not None or record.shown is not None:  # which only people need
            record = record.but(
                request=None, shown=None if record.status == State.SUCCEEDED else record.shown
            )
        return self.progress.add(record)

    def _schedule(self, todos: Iterable[Todo]) -> None:
        for todo in todos:
            previous = todo.previous
            if previous and previous.status == State.WAITING:
                self._paused[idempotency_key(self._scopes.run, todo)] = todo
                self._sleep(todo, previous.due_at)
            elif due_at := (previous and previous.due_at) or todo.frame.not_before:
                self._sleep(todo, due_at)
            else:
                self._ready.append(todo)

    def _sleep(self, todo: Todo, until: datetime | None) -> None:
        self._asleep[todo] = number = next(self._order)
        if until:
            heapq.heappush(self._timers, (until, number, todo))

    def _wake_due(self) -> None:
        while self._timers and self._timers[0][0] <= self._scopes.clock():
            _, number, todo = heapq.heappop(self._timers)
            if self._asleep.get(todo) == number:
                del self._asleep[todo]
                self._ready.append(todo)
                if self._paused and todo.node:
                    self._paused.pop(idempotency_key(self._scopes.run, todo), None)
