"""Runs a workflow's draft over its past runs, with their recorded results. Nothing is stored or sent."""

import copy
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from uuid import UUID

import msgspec
from django.db.models import QuerySet

from fluxo import jsontext
from fluxo.core.credentials.vault import CredentialError
from fluxo.db import payloads
from fluxo.schema.problems import Refused
from runs.interpreter.records import Record
from runs.models import Run, Status, Version, Workflow
from runs.offline.comparison import Difference, Draft
from runs.offline.driver import Stop
from runs.offline.rerun import Original, Past
from runs.workflows.program import Program
from runs.workflows.section import content_problems
from runs.workflows.spec import Content, WorkflowSpec
from triggers.models import Event
from triggers.pipeline import Incoming

_RUNS_PER_QUERY = 50
_MOST_KINDS, _KINDS_IN_SUMMARY = 50, 5
_MOST_EXAMPLES, _EXAMPLES_PER_KIND = 20, 3
_LONGEST_EXAMPLE = 4000


class Report(msgspec.Struct):
    """Its size is bounded, and it holds all that a backtest needs to go on."""

    examined: int = 0
    differences: dict[str, int] = {}
    examples: list[dict[str, Any]] = []
    cut_short: dict[str, int] = {}  # by the reason
    unjudged: int = 0  # of those, the runs in which no difference had shown by then
    last: UUID | None = None  # the oldest run so far

    def add(self, run: Run, difference: Difference | None, why_cut_short: str | None) -> None:
        self.examined, self.last = self.examined + 1, run.key
        if why_cut_short:
            _count(self.cut_short, why_cut_short, "of other reasons")
            self.unjudged += difference is None
        if difference is None:
            return
        count = _count(self.differences, difference.words, "differed in other ways")
        if count <= _EXAMPLES_PER_KIND and len(self.examples) < _MOST_EXAMPLES:
            about = {
                "run": str(run.key),
                "step": difference.step,
                "difference": f"It would have {difference.words}.",
            }
            self.examples.append(about | {"before": _cut(difference.before), "after": _cut(difference.after)})

    @property
    def changed(self) -> int:
        return sum(self.differences.values())

    @property
    def summary(self) -> str:
        if not self.examined:
            return "There are no finished runs to try it on."
        kinds = sorted(self.differences.items(), key=lambda each: -each[1])[:_KINDS_IN_SUMMARY]
        parts = [f"{count:,} would have {words}" for words, count in kinds]
        if rest := self.changed - sum(count for _, count in kinds):
            parts.append(f"{rest:,} more would have differed")
        if self.unjudged:
            parts.append(f"{self.unjudged:,} could not be judged")
        *first, last = parts or ["none would have differed"]
        return f"Of {_runs(self.examined)}, {', '.join([*first, f'and {last}' if first else last])}."

    @property
    def not_judged(self) -> list[str]:
        return [f"The rest of {_runs(count)}, because {why}." for why, count in self.cut_short.items()]


def _runs(count: int) -> str:
    return f"{count:,} run{'s' * (count != 1)}"


def _count(counts: dict[str, int], kind: str, otherwise: str) -> int:
    kind = kind if kind in counts or len(counts) < _MOST_KINDS else otherwise
    counts[kind] = counts.get(kind, 0) + 1
    return counts[kind]


def _cut(value: Any) -> Any:
    text = jsontext.dumps(value)
    return value if len(text) <= _LONGEST_EXAMPLE else f"{text[:_LONGEST_EXAMPLE]}…"


class WorkflowBacktest:
    def __init__(self, workflow: Workflow, changes: dict[str, Any]) -> None:
        """`changes` replaces top-level keys of the draft. Raises `Refused` if the result could not be saved."""
        try:
            spec = WorkflowSpec.read(workflow.definition | changes)
            if errors := [
                each for each in content_problems(spec, workflow.organization_id) if not each.is_warning
            ]:
                raise Refused(*errors)
        except Refused as refusal:
            raise Refused(*(problem.under("changes") for problem in refusal.problems)) from None
        self._workflow = workflow
        self._definition = {key: value for key, value in spec.data().items() if key in Content.model_fields}
        self._drafts: dict[frozenset[str], Program] = {}

    @cached_property
    def runs(self) -> QuerySet[Run]:
        own = Run.objects.filter(organization=self._workflow.organization_id, workflow=self._workflow)
        return own.filter(status__in=(Status.SUCCEEDED, Status.FAILED)).order_by("-key")

    def go_on(self, report: Report, seconds: float | None = None) -> bool:
        """Add runs to the report, newest first, for about this long. Return whether it is complete."""
        began = time.monotonic()
        while batch := list(
            (self.runs.filter(key__lt=report.last) if report.last else self.runs)[:_RUNS_PER_QUERY]
        ):
            payloads.preload(batch)
            for run in batch:
                report.add(run, *self._judge(run))
                if seconds is not None and time.monotonic() > began + seconds:
                    return False
        return True

    def _judge(self, run: Run) -> tuple[Difference | None, str | None]:
        try:
            original = Original(past := Past(run))
            original.run_to_end()
            draft, again = self._draft_for(past), copy.copy(run)
            again.context = _context(run, past.program, draft)
            parameters = original.run.parameters
            if draft.content.parameters != past.program.content.parameters:
                parameters, problems = draft.bind(_given(parameters, past.program, draft))
                if problems:  # their messages can quote a secret
                    name = str(problems[0].path[0])
                    words = f"been refused for the parameter {name}"
                    return Difference(words, None, {name: run.parameters.get(name)}, None), None
            again.parameters = parameters
            return Draft(original, draft, again, _with_output(past.secret_parameters, parameters)).compare()
        except Stop as stop:
            return None, str(stop)
        except (CredentialError, Refused):
            return None, "their records or their version can no longer be read"

    def _draft_for(self, past: Past) -> Program:
        """A result that was sensitive stays so, even if the draft no longer says that."""
        hidden = frozenset(name for name, node in past.program.outline.nodes.items() if node.sensitive)
        if hidden not in self._drafts:
            definition = copy.deepcopy(self._definition)
            for step in _steps_in(definition):
                if step["name"] in hidden:
                    step["sensitive"] = True
            self._drafts[hidden] = Program(Version(workflow=self._workflow, definition=definition))
        return self._drafts[hidden]


def _steps_in(holder: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for step in (*holder.get("steps", ()), *holder.get("on_failure", ())):
        yield step
        yield from _steps_in(step)


def _with_output(record: Record | None, output: Any) -> Record | None:
    return record and record.but(output=output)


def _given(parameters: dict[str, Any], then: Program, draft: Program) -> dict[str, Any]:
    """A run holds its parameters with the defaults filled in, so which of them were given is not known."""
    for name, old in then.content.parameters.items():
        new = draft.content.parameters.get(name)
        if new and old.default not in (None, new.default) and parameters.get(name) == old.default:
            raise Stop(f"it is not on record whether {name} was given or was its default")
    return parameters


def _context(run: Run, then: Program, draft: Program) -> dict[str, Any]:
    """A run freezes only what its version reads of the item and its parent, so the rest comes from the event."""
    new = [path for path in draft.paths if path not in then.paths]
    roots = {".".join(map(str, path[:2])).casefold() for path in new}
    if not (
        run.event and any(root in ("event", "event.parent") or root.split(".")[0] == "item" for root in roots)
    ):
        return dict(run.context)
    if (row := Event.objects.filter(key=run.event).first()) is None:
        raise Stop("the draft reads more of their events, which are no longer on record")
    event = Incoming.of(row)
    item = {} if run.parent_run else {"Item": event.item}
    return dict(run.context) | item | {"Event": run.context["Event"] | {"parent": event.parent}}
