"""Runs one step of a definition that is being edited, on a sample. No run is stored."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.db import transaction
from django.utils import timezone

from fluxo.core.catalog import catalog
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.models import Organization
from fluxo.expressions.scope import member
from fluxo.outbound.deadlines import Deadline
from fluxo.schema.problems import Path, Refused
from runs.actions.base import Output, StepContext, actions
from runs.console.offers import Readable
from runs.console.preview import no_result
from runs.console.samples import Sample, parameters_in
from runs.interpreter.attempts import Attempt
from runs.interpreter.decisions import decide
from runs.interpreter.progress import Progress
from runs.interpreter.records import Kind, Record
from runs.interpreter.results import Cause
from runs.interpreter.scopes import Scopes
from runs.interpreter.walk import Frame, Todo
from runs.models import Version, Workflow
from runs.offline.driver import StandIn
from runs.offline.rerun import Request
from runs.workflows.program import Program
from runs.workflows.references import references_of, step_named_by
from runs.workflows.spec import Content

# Somebody waits in a browser, and holds a thread of the web process.
_SECONDS = 30


@dataclass
class Tried:
    """Either the record of the attempt, or the request that a step which reaches outside would make."""

    record: Record | None = None
    request: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)


def _up_to(holder: dict[str, Any], path: Path) -> dict[str, Any]:
    """Leave out all that comes after the step at this path, which may be unfinished."""
    key, index, *rest = path
    steps = holder[str(key)]
    own = _up_to(steps[index], tuple(rest)) if rest else steps[index]
    kept = {name: value for name, value in holder.items() if name not in ("on_failure", "output")}
    return kept | {str(key): [*steps[:index], own]}


def _program(organization: Organization, definition: dict[str, Any], path: Path) -> Program:
    whole = {key: value for key, value in definition.items() if key in ("parameters", "steps", "on_failure")}
    try:
        content = Content.read(whole)
    except Refused:
        with suppress(LookupError, TypeError, ValueError, AttributeError):  # then the path leads to no step
            whole = _up_to(whole, path)
        content = Content.read(whole)
    return Program(Version(workflow=Workflow(organization=organization), definition=content.data()))


@contextmanager
def _undone() -> Iterator[None]:
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


class Trial:
    """Raises `Refused` if the step cannot be tried."""

    def __init__(
        self, organization: Organization, definition: dict[str, Any], path: Path, sample: Sample
    ) -> None:
        self._organization, self._sample = organization, sample
        self._program = program = _program(organization, definition, path)
        node = next((each for each in program.outline.nodes.values() if each.place == path), None)
        if node is None or node.action is None:
            raise Refused("Only a step with an action can be tried.")
        self.node, self.action, self._step = node, actions[node.action], program.steps[node.name]
        for environment in (None, sample.environment):
            found = self.action.check(self._step.settings, catalog(organization.pk), environment)
            if problems := [each.under(*path, "with") for each in found if not each.is_warning]:
                raise Refused(*problems)

    def run(self, readable: Readable, *, may_reach_outside: bool) -> Tried:
        try:
            scopes, known = self._recall()
        except CredentialError as error:
            raise Refused(str(error)) from None
        steps = {name: known[name] for name in readable.results if name in known and name != self.node.name}
        todo = Todo(Kind.ATTEMPT, self.node, self._in_loops(scopes, Frame(steps, {})))
        tried = Tried(notes=list(self._notes(steps)))
        attempt = Attempt(todo, scopes)
        if decided := decide(todo, scopes):
            tried.record = decided
        elif self.action.effect == "outside" and not may_reach_outside:
            attempt.action = StandIn(self.action, partial(self._describe, tried, todo))
            record = attempt.perform()
            tried.record = record if tried.request is None else None
        else:
            with Deadline(_SECONDS):
                tried.record = attempt.perform(
                    within=_undone if self.action.effect == "database" else nullcontext
                )
        return tried

    def _describe(self, tried: Tried, todo: Todo, step: StepContext) -> Output:
        tried.request = Request(todo.address, self.action, self.action.filled_in(step), step.mask).shown
        return {}

    def _recall(self) -> tuple[Scopes, dict[str, Any]]:
        sample, program = self._sample, self._program
        results, run, progress = (
            sample.results(masked=False),
            sample.as_run(self._organization),
            Progress(program.outline),
        )
        run.parameters = program.bind(parameters_in(results) or sample.parameters)[0]
        if self.node.handles_failure and sample.past and (error := sample.past.error):
            at = (error["index"],) if "index" in error else ()
            progress.cause = Cause(error["step"], error["message"], error["attempts"], at)
        scopes = Scopes(run, program, progress, partial(catalog, self._organization.pk), timezone.now, None)
        for record, node in results.concealed:
            scopes.secrets.note(record, node)
        return scopes, results.by_step

    def _in_loops(self, scopes: Scopes, frame: Frame) -> Frame:
        """Enter each loop around the step at the sample's element, or at its first round."""
        for node in reversed(list(self.node.and_above())):
            if node.loops:
                record = decide(Todo(Kind.ELEMENTS, node, frame), scopes)
                if not (record and record.output):
                    empty = f'In this sample the list of "{node.name}" is empty. Pick another sample.'
                    raise Refused((record and record.error) or empty)
                scopes.secrets.note(record)
                index = self._sample.index_in(record.output, is_outermost=not frame.at)
                frame = frame.within(index, {node.element_name: record.output[index]})
            if node.repeats:
                frame = frame.within(0, {})
        return frame

    def _notes(self, steps: dict[str, Any]) -> Iterator[str]:
        own = {each.name.casefold() for each in self.node.and_above()}
        for name in dict.fromkeys(step_named_by(reference) for _, reference in references_of(self._step)):
            if name and name.casefold() not in own and member(steps, name) is None:
                yield no_result(name)
