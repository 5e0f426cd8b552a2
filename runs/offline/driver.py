"""Drives one run in memory. A subclass says what stands in for each action, and keeps the clock."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from datetime import datetime
from functools import partial

from django.db import transaction

from fluxo.core.catalog import catalog
from runs.actions.base import Action, Output, Pause, StepContext, StepError
from runs.interpreter.attempts import Attempt, Effect
from runs.interpreter.interpreter import Interpreter
from runs.interpreter.records import Record
from runs.models import Run, Status
from runs.workflows.program import Program


class Stop(Exception):
    """The run cannot be followed any further. Unlike a `StepError`, this is no failure of the workflow."""


class StandIn(Action):
    """Takes the place of an action, whose `prepare` is then left out too."""

    def __init__(self, action: Action, effect: Effect) -> None:
        self.unlisted, self._effect = action.unlisted, effect
        self.stop: Stop | None = None

    def execute(self, step: StepContext) -> Output | Pause:
        try:
            return self._effect(step)
        except Stop as stop:  # an attempt turns every exception into a record
            self.stop = stop
            raise StepError(str(stop)) from None

    resume = execute


class Driver:
    def __init__(
        self, run: Run, program: Program, clock: Callable[[], datetime], records: Iterable[Record] = ()
    ) -> None:
        self.run, self.program = run, program
        self.interpreter = Interpreter(run, program, partial(catalog, run.organization_id), clock, records)
        self.progress = self.interpreter.progress

    def stand_in_for(self, attempt: Attempt) -> Effect | None:
        """Return what to do in place of the action, or None to perform the action itself."""
        raise NotImplementedError

    def add(self, record: Record) -> None:
        self.interpreter.add(record)

    def advance(self) -> None:
        """Do all that is due. Raises `Stop` if a stand-in does."""
        while work := self.interpreter.next():
            self.add(work if isinstance(work, Record) else self._perform(work))

    def _perform(self, attempt: Attempt) -> Record:
        if (effect := self.stand_in_for(attempt)) is None:
            return attempt.perform(
                within=nullcontext if attempt.action.effect == "none" else transaction.atomic
            )
        attempt.action = stand_in = StandIn(attempt.action, effect)
        record = attempt.perform()
        if stand_in.stop:
            raise stand_in.stop
        return record

    @property
    def status(self) -> Status:
        if not self.progress.finished:
            return Status.WAITING
        return Status.FAILED if self.progress.cause else Status.SUCCEEDED
