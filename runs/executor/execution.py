"""Executes one run: it picks the next step, and applies each outcome to the run."""

import copy
import logging
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from datetime import datetime
from functools import partial
from typing import Any
from uuid import uuid5

from django.db import transaction
from django.utils import timezone

from fluxo import db, expressions, jsontext
from fluxo.core.catalog import catalog
from fluxo.core.credentials.vault import CredentialError
from fluxo.outbound import OutboundError
from fluxo.schema.problems import Refused
from fluxo.work import leases
from runs.actions.base import Action, Output, PartlyDone, Pause, StepContext, StepError, actions
from runs.executor.backoff import next_attempt
from runs.files.store import stored_apart
from runs.models import Run, Status
from runs.scopes import make_scope
from runs.workflows.program import program
from runs.workflows.steps import Step

logger = logging.getLogger(__name__)

Outcome = Output | Pause | StepError
Call = Callable[[], Outcome]
CHANGING_FIELDS = (
    "status",
    "position",
    "steps",
    "error",
    "finished_at",
    "queue",
    "ready",
    "due_at",
    "lease",
    "claims",
)


def end(run: Run, status: Status) -> None:
    run.status, run.finished_at = status, timezone.now()
    _let_go(run, until=None)


def _let_go(run: Run, until: datetime | None) -> None:
    run.ready, run.due_at, run.lease, run.claims = False, until, None, 0


class Execution:
    """Works on a copy, so that a transaction that fails leaves the claimed run as it was."""

    def __init__(self, run: Run) -> None:
        self.run = copy.copy(run)
        self.run.steps = [dict(record) for record in run.steps]
        self.program = program(run.version_id)
        self.catalog = catalog(run.organization_id)

    @property
    def step(self) -> Step:
        return self.program.sequence[self.run.position]

    @property
    def action(self) -> Action:
        return actions[self.step.action]

    def call_due(self) -> Call | None:
        """Return the outside call that the run stands before, if nothing needs writing first."""
        if self.action.effect != "outside" or self.run.claims > leases.MAX_CLAIMS:
            return None
        context = self._prepare()
        return partial(_perform, self.action, context) if isinstance(context, StepContext) else None

    def advance(self, outcome: Outcome | None) -> Call | None:
        """Record `outcome`, then go on until the run ends, waits, changes queue or needs an outside call."""
        if outcome is None and self.run.claims > leases.MAX_CLAIMS:
            outcome = StepError(f"Its worker stopped {leases.MAX_CLAIMS} times during this step.")
        if outcome is not None:
            self._record(outcome)
        while self.run.lease:
            context = self._prepare()
            if not isinstance(context, StepContext):
                self._record(context)
            elif self.action.effect != "outside":
                self._record(_perform(self.action, context))
            elif self.action.queue == self.run.queue:
                self.run.due_at = timezone.now() + leases.duration()
                return partial(_perform, self.action, context)
            else:
                _let_go(self.run, until=None)
                self.run.queue, self.run.ready = self.action.queue, True
        return None

    def _current(self) -> dict[str, Any] | None:
        steps = self.run.steps
        return steps[-1] if steps and steps[-1]["name"] == self.step.name else None

    def _prepare(self) -> StepContext | StepError | None:
        """Prepare the step, or return None if it is skipped."""
        run, step, record = self.run, self.step, self._current()
        results = {
            done["name"]: {**(done.get("output") or {}), "skipped": done["status"] == "skipped"}
            for done in run.steps
        }
        about = {
            "key": str(run.key),
            "url": run.url,
            "started_by": run.context.get("started_by"),
            "error": run.error,
        }
        try:
            scope = make_scope(
                self.catalog,
                run.environment,
                run.context,
                timezone.now(),
                run.parameters | {"Steps": results, "Run": about},
            )
        except CredentialError as error:
            return StepError(str(error))
        # A step that has begun is not skipped later because the clock or a variable moved.
        if step.when and not (record and record.get("begun")):
            verdict = expressions.parse(step.when).test(scope)
            if not verdict.holds:
                return StepError(f"`when` failed: {verdict.error}.") if verdict.error else None
        # After a retry by hand, on_failure tells of a new failure, so it gets new keys.
        key = uuid5(run.key, f"{step.name}:{run.retried}" if self._in_on_failure else step.name)
        paused = record["output"] if record and record["status"] == "waiting" else None
        return StepContext(
            run,
            step.name,
            step.settings,
            scope,
            self.catalog,
            key,
            self.catalog.variables(run.environment).mask,
            paused,
            previous=record.get("output") if record and paused is None else None,
        )

    @property
    def _in_on_failure(self) -> bool:
        return self.run.position >= len(self.program.content.steps)

    def _record(self, outcome: Outcome | None) -> None:
        now = timezone.now()
        if (record := self._current()) is None:
            record = {
                "name": self.step.name,
                "action": self.step.action,
                "status": "",
                "attempts": 0,
                "started_at": now.isoformat(),
            }
            self.run.steps.append(record)
        if outcome is not None and record["status"] != "waiting":
            # An outside call may have been made by a worker that then died, so each claim counts.
            record["attempts"] += self.run.claims if self.action.effect == "outside" else 1
        self.run.claims = 1
        if isinstance(outcome, StepError):
            self._record_failure(record, outcome, now)
        elif isinstance(outcome, Pause):
            record.update(status="waiting", output=outcome.output, begun=True)
            self._wait(outcome.until)
        else:
            for key in ("error", "failures", "failing_since", "begun"):
                record.pop(key, None)
            record.update(
                status="skipped" if outcome is None else "succeeded",
                output=outcome,
                finished_at=now.isoformat(),
            )
            self._move_to(self.run.position + 1)

    def _record_failure(self, record: dict[str, Any], error: StepError, now: datetime) -> None:
        record.update(error=str(error), output=error.output, failures=record.get("failures", 0) + 1)
        since = datetime.fromisoformat(record.setdefault("failing_since", now.isoformat()))
        if again := next_attempt(error, self.step.retries, record["failures"], since, now):
            record.update(status="retrying", begun=True)
            self._wait(again)
            return
        if isinstance(error, PartlyDone):
            record["attempts"] -= 1  # which recording counts again
            self._record(error.output)
            return
        record.update(status="failed", finished_at=now.isoformat())
        if self._in_on_failure:
            self._move_to(self.run.position + 1)
        else:
            self.run.error = {"step": self.step.name, "message": str(error), "attempts": record["attempts"]}
            self._move_to(len(self.program.content.steps))

    def _wait(self, until: datetime | None) -> None:
        self.run.status = Status.WAITING
        _let_go(self.run, until)

    def _move_to(self, position: int) -> None:
        self.run.position = position
        if position >= len(self.program.sequence if self.run.error else self.program.content.steps):
            end(self.run, Status.FAILED if self.run.error else Status.SUCCEEDED)


def _perform(action: Action, step: StepContext) -> Outcome:
    """Do the step. What comes back is plain data without secrets, whatever the action did."""
    try:
        with transaction.atomic() if action.effect == "database" else nullcontext():
            result = action.execute(step) if step.paused is None else action.resume(step)
            given = result.output if isinstance(result, Pause) else result or {}
            output = step.mask(jsontext.normalise(stored_apart(given, step.run, step.name, step.mask)))
        return Pause(result.until, output) if isinstance(result, Pause) else dict(output)
    except db.UNAVAILABLE:
        if action.effect != "outside":
            raise
        return StepError("The database was unavailable.", transient=True)
    except (Exception, SystemExit) as error:
        failure = _as_step_error(error, step)
        output = step.mask(jsontext.normalise(failure.output))
        if isinstance(failure, PartlyDone):
            return PartlyDone(step.mask(str(failure)), output)
        return StepError(
            step.mask(str(failure)),
            transient=failure.transient,
            retry_after=failure.retry_after,
            output=output,
        )


def _as_step_error(error: BaseException, step: StepContext) -> StepError:
    if isinstance(error, StepError):
        return error
    if isinstance(error, OutboundError):
        return StepError(str(error), transient=error.transient)
    if isinstance(error, expressions.ExpressionError | CredentialError | Refused):
        return StepError(str(error).rstrip(".") + ".")
    logger.error(
        "The step %s raised: %s",
        step.name,
        step.mask("".join(traceback.format_exception(error))),
        extra={"run": step.run.key, "trigger_run": step.run.parent},
    )
    return StepError(f"The action raised {type(error).__name__}: {error}")
