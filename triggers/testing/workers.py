"""Executes the runs of a test. Calls get the test's results; collections and contacts are the sandbox's own."""

import heapq
import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from fluxo import jsontext
from fluxo.expressions import show
from runs import journal
from runs.actions.base import Action, Output, Pause, StepContext, StepError
from runs.actions.respond import Respond
from runs.children import StartWorkflow
from runs.interpreter.attempts import Attempt, Effect
from runs.interpreter.records import Kind, Record
from runs.models import Run
from runs.offline.driver import Driver, Stop
from runs.workflows.program import program
from triggers.pipeline.wait_for import WaitFor
from triggers.testing.pipeline import Pipeline, Topic

MAX_STEPS = 200_000


class NoResult(Stop):
    pass


class Workers:
    def __init__(self, pipeline: Pipeline, results: dict[str, Any], clock: Callable[[], datetime]) -> None:
        self.pipeline, self.results, self.clock = pipeline, results, clock
        self.runs: dict[UUID, TestRun] = {}
        self.unfinished = Counter[int]()  # by trigger, without children
        self.calls: list[tuple[Action, dict[str, Any]]] = []
        self.listeners: dict[Topic | UUID, list[tuple[TestRun, UUID]]] = defaultdict(list)
        self._ready: deque[TestRun] = deque()
        self._timers: list[tuple[datetime, int, TestRun]] = []
        self._order, self._steps, self._results_used = itertools.count(), 0, Counter[str]()

    def start(self, run: Run, records: Iterable[Record] = ()) -> None:
        self.runs[run.key] = driver = TestRun(self, run, records)
        self.unfinished[run.group] += not run.parent_run
        self._ready.append(driver)

    def announce(self, topic: Topic | UUID) -> None:
        """Wake the steps that wait for an event of this topic, or for the end of the run with this key."""
        for driver, step in self.listeners.pop(topic, ()):
            driver.interpreter.signal([step])
            self._ready.append(driver)

    @property
    def due_at(self) -> datetime | None:
        return self._timers[0][0] if self._timers else None

    def work(self) -> bool:
        """Take one run as far as it goes now. Return whether there was one."""
        while self._timers and self._timers[0][0] <= self.clock():
            self._ready.append(heapq.heappop(self._timers)[2])
        if not self._ready:
            return False
        if not (driver := self._ready.popleft()).progress.finished:
            driver.advance()
            if driver.progress.finished:
                self._finish(driver)
            elif due_at := driver.interpreter.due_at:
                heapq.heappush(self._timers, (due_at, next(self._order), driver))
        return True

    def _finish(self, driver: "TestRun") -> None:
        run, cause = driver.run, driver.progress.cause
        run.status, run.error = driver.status, cause and cause.as_json()
        self.unfinished[run.group] -= not run.parent_run
        self.announce(run.key)
        if run.slot:
            self.pipeline.make_room(run.slot, self.clock())

    def count_step(self, driver: "TestRun") -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            slug = driver.program.workflow.slug
            raise Stop(f"It was stopped at the limit of {MAX_STEPS:,} steps in a test, in a run of {slug}.")

    def result_for(self, step: str, request: dict[str, Any]) -> Output:
        given, number = self.results.get(step), self._results_used[step]
        self._results_used[step] += 1
        if isinstance(given, dict):
            return dict(given)
        if given and number < len(given):
            return dict(given[number])
        lack = "none" if given is None else f"only {len(given)}"
        raise NoResult(
            f"Call {number + 1} of {step} needs a result, and `results` has {lack}: {show(request)}"
        )


class TestRun(Driver):
    def __init__(self, workers: Workers, run: Run, records: Iterable[Record]) -> None:
        super().__init__(run, program(run.version_id), workers.clock, records)
        self.response: dict[str, Any] | None = None
        self._workers, self._taken = workers, set[UUID]()
        self._output: Record | None = None

    def add(self, record: Record) -> None:
        self._workers.count_step(self)
        self._output = record if record.kind == Kind.OUTPUT else self._output
        super().add(record)

    def stand_in_for(self, attempt: Attempt) -> Effect | None:
        action = attempt.action
        if action.makes_call or (action.effect != "none" and attempt.node.name in self._workers.results):
            return partial(self._call, action)
        for kind, effect in (
            (StartWorkflow, self._child),
            (WaitFor, self._wait_for),
            (Respond, self._respond),
        ):
            if isinstance(action, kind):
                return partial(effect, action)
        return None

    def _call(self, action: Action, step: StepContext) -> Output | Pause:
        if step.paused is not None:
            return action.pretend(step, {})
        request = action.filled_in(step)
        if action.makes_call:
            self._workers.calls.append((action, request | {"step": step.name}))
        result = self._workers.result_for(step.name, request)
        if "fails" in result:
            message, transient = result.pop("fails"), bool(result.pop("transient", False))
            raise StepError(message, transient=transient, output=result or None)
        return action.pretend(step, result)

    def _child(self, action: Action, step: StepContext) -> Output | Pause:
        if step.paused:
            driver = self._workers.runs[UUID(step.paused["run"])]
            step.prepared = driver.run, driver._output
            return action.resume(step)
        action.prepare(step)
        child, rows = step.prepared
        self._workers.start(child, [journal.opened_row(row) for row in rows])
        if not step.settings.wait:
            return {"run": str(child.key)}
        self._workers.listeners[child.key].append((self, step.idempotency_key))
        return Pause(None, {"run": str(child.key)})

    def _wait_for(self, action: Action, step: StepContext) -> Output | Pause:
        action.prepare(step)
        wanted, own = step.prepared, self.run.event or self.run.key
        until = datetime.fromisoformat(wanted["until"]) if wanted["until"] else None
        topic = wanted["trigger"], wanted["subject"]
        for event in self._workers.pipeline.arrivals[topic]:
            if event.key > own and event.key not in self._taken and not (until and event.at > until):
                self._taken.add(event.key)
                return {"arrived": True, "item": event.item}
        if until and step.scope.now >= until:
            return {"arrived": False, "item": None}
        self._workers.listeners[topic].append((self, step.idempotency_key))
        return Pause(until, wanted)

    def _respond(self, action: Action, step: StepContext) -> Output:
        action.prepare(step)
        if self.response is not None or self.run.parent_run:
            return {"delivered": False}
        self.response = {"status": step.settings.status} | action.filled_in(step)
        return {"delivered": self._workers.pipeline.has_caller(self.run, self._workers.clock())}

    def outcome(self) -> dict[str, Any]:
        """Return the run as `expect.runs` describes it."""
        cause = self.progress.cause
        steps = {
            name: {"status": result.status, "output": result.output, "error": result.error}
            for name, result in self.progress.results.items()
        }
        outcome = {
            "workflow": self.program.workflow.slug,
            "trigger": self.run.origin,
            "status": self.status.value,
            "parameters": self.run.parameters,
            "output": self.progress.output,
            "error": cause and cause.as_json(),
            "steps": steps,
            "response": self.response,
        }
        return dict(jsontext.normalise(outcome))
