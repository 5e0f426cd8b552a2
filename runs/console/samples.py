"""Past data for the editor to work with: what a run was started with, and what its steps gave."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from django.core import signing
from django.utils import timezone

from fluxo import jsontext
from fluxo.core.catalog import catalog
from fluxo.core.models import Organization
from fluxo.db.keys import new_key, short
from fluxo.masking import MASK
from runs import journal
from runs.interpreter.progress import Progress
from runs.interpreter.records import Kind, Record
from runs.interpreter.results import of_record
from runs.interpreter.walk import Frame
from runs.models import Run, StepRecord, Workflow
from runs.workflows.outline import Node
from runs.workflows.program import outline

OFFERED = 10
# Runs have no index by workflow, so only this many of the latest are searched.
_SEARCHED = 1000
# A sample is read again at each pause in typing, so only the start of a long run counts.
_MOST_RECORDS, _MOST_BYTES = 3000, 16 * 1024**2
_LARGEST_TRIED = 200 * 1024


@dataclass
class Results:
    """What each step gave. For a step inside a loop, that is its result for the sample's element."""

    by_step: dict[str, Any] = field(default_factory=dict)
    hidden: set[str] = field(default_factory=set)  # the steps that are sensitive
    concealed: list[tuple[Record, Node | None]] = field(
        default_factory=list
    )  # the records that hold a secret


@dataclass
class Sample:
    environment: str
    context: dict[str, Any]
    parameters: dict[str, Any] = field(default_factory=dict)
    past: Run | None = None
    tried: list[StepRecord] = field(default_factory=list)  # these take the place of past results
    is_blank: bool = False
    element: int = 0  # of the outermost loop. Of a loop inside that, it is the first.

    @classmethod
    def of(cls, run: Run, element: int) -> "Sample":
        return cls(run.environment, dict(run.context), dict(run.parameters), run, element=element)

    @classmethod
    def blank(cls, organization: Organization, environment: str) -> "Sample":
        event = {"id": "try", "time": timezone.now(), "depth": 1, "meta": {}}
        return cls(environment, {"Event": event, "zone": organization.timezone}, is_blank=True)

    def as_run(self, organization: Organization) -> Run:
        """Return a run that is never saved. Its key is new, so a receiver does not take its call for a repeat."""
        return Run(
            key=new_key(),
            organization=organization,
            group=self.past.group if self.past else 0,
            environment=self.environment,
            parameters=self.parameters,
            context=self.context,
        )

    def index_in(self, elements: list[Any], *, is_outermost: bool) -> int:
        return self.element if is_outermost and self.element < len(elements) else 0

    def results(self, *, masked: bool) -> Results:
        found = Results()
        if run := self.past:
            records = (each for _, each in journal.shown(run)) if masked else journal.opened(run)
            _recall(found, Progress(outline(run.version_id)), _start_of(records), self.element)
        for record in map(journal.opened_row, self.tried):
            is_concealed = record.shown is not None
            found.concealed += [(record, None)] * is_concealed
            found.hidden |= {record.step} if record.shown == MASK else set()
            shown = record.but(output=record.shown) if masked and is_concealed else record
            found.by_step[record.step] = of_record(shown).value()
        return found


def _start_of(records: Iterable[Record]) -> Iterator[Record]:
    room = _MOST_BYTES
    for _, record in zip(range(_MOST_RECORDS), records, strict=False):
        yield record
        if (room := room - record.output_size()) < 0:
            return


def _recall(found: Results, progress: Progress, records: Iterable[Record], element: int) -> None:
    nodes, frames = progress.outline.nodes, list[Frame]()
    for record in records:
        is_of_element = record.at[:1] in ((), (element,)) and not any(record.at[1:])
        if is_of_element and (todo := progress.open.get(record.address)):
            frames.append(todo.frame)
        if record.shown is not None:
            found.concealed.append((record, nodes.get(record.step)))
        progress.add(record.but(request=None))
    # A frame is filled as its steps end. Outer ones come last, since they have a loop's whole result.
    for frame in sorted(frames, key=lambda each: -len(each.at)):
        found.by_step |= frame.steps
    for name, result in progress.results.items():
        if not nodes[name].in_loop:
            found.by_step[name] = result.value()
    found.hidden |= {name for name, node in nodes.items() if node.sensitive}


def parameters_in(results: Results) -> dict[str, Any] | None:
    """Return the true parameters of a child that was given a secret."""
    return next((each.output for each, _ in results.concealed if each.kind == Kind.PARAMETERS), None)


def label(name: str, moment: datetime, outcome: str) -> str:
    return f"{name}, {timezone.localtime(moment):%d %b %H:%M}, {outcome.replace('_', ' ')}"


def recent_runs(workflow: Workflow, groups: Iterable[int] = ()) -> dict[str, str]:
    """Label the workflow's latest runs, looking among those of its organization and of each of these groups."""
    found: set[tuple[UUID, datetime, str]] = set()
    for among in ({"organization": workflow.organization_id}, *({"group": each} for each in groups)):
        keys = Run.objects.filter(**among).order_by("-key").values("key")[:_SEARCHED]
        runs = Run.objects.filter(key__in=keys, workflow=workflow).order_by("-key")
        found.update(runs.values_list("key", "created_at", "status")[:OFFERED])
    latest = sorted(found, reverse=True)[:OFFERED]
    return {f"run:{key}": label(f"Run {short(key)}", at, status) for key, at, status in latest}


def blanks(organization: Organization) -> dict[str, str]:
    return {f"blank:{slug}": f"No data, in {slug}" for slug in sorted(catalog(organization.pk).environments)}


def _signer(organization: Organization) -> signing.Signer:
    return signing.Signer(salt=f"tried step in {organization.key}")


def handed_out(organization: Organization, record: Record) -> str | None:
    """Return a tried step's result for the browser to keep, with its secrets encrypted. None if it is too large."""
    entry = journal.Entry.of(record.but(request=None))
    if entry.size > _LARGEST_TRIED:
        return None
    return _signer(organization).sign_object([entry.data.decode(), entry.sealed], compress=True)


def handed_back(organization: Organization, tokens: Iterable[str]) -> Iterator[StepRecord]:
    for token in tokens:
        try:
            data, sealed = _signer(organization).unsign_object(token)
        except signing.BadSignature:
            continue
        yield StepRecord(data=jsontext.loads(data), sealed=sealed)
