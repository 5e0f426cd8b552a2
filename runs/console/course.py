"""The course of a run: every attempt in short, and what became of each element of a loop."""

from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

from django.core.cache.backends.locmem import LocMemCache

from runs import journal
from runs.actions.base import actions
from runs.interpreter.records import Address, Indexes, Kind, Record, State
from runs.models import Run
from runs.report import report_of
from runs.workflows.outline import Node
from runs.workflows.program import outline

# From what most needs a look to what needs none. An element has the first that any of its attempts has.
OUTCOMES = ("failed", "retrying", "partly refused", "waiting", "cancelled", "succeeded", "skipped")
_RANKS = {outcome: rank for rank, outcome in enumerate(OUTCOMES)}
_UNFINISHED = {State.RETRYING: "retrying", State.WAITING: "waiting", State.POSTPONED: "waiting"}
# Finding where each step stands is most of a page's work, and paging through a long loop needs it only once.
_recent_steps = LocMemCache("steps of runs", {"OPTIONS": {"MAX_ENTRIES": 50}})


class Entry(NamedTuple):
    """An attempt, or a decision that skipped or failed a step. `journal.shown_at` has all of its record."""

    number: int
    record: Record
    outcome: str
    is_latest: bool  # no later attempt has taken its place
    retried_by: str | None


def depth_of(node: Node) -> int:
    """Count the indexes that tell one execution of the step from another."""
    return sum(each.loops + each.repeats for each in node.and_above())


def state_of(run: Run) -> str:
    """Return a text that changes whenever something happens in the run."""
    return f"{run.status}-{run.position}"


def _steps(run: Run, records: list[tuple[int, Record]]) -> dict[str, dict[str, Any]]:
    key = f"{run.key}:{state_of(run)}"
    steps: dict[str, dict[str, Any]] | None = _recent_steps.get(key)
    if steps is None:
        steps = {step["name"]: step | {"output": None} for step in report_of(run, records).steps}
        _recent_steps.set(key, steps)
    return steps


class Course:
    def __init__(self, run: Run) -> None:
        self.run, self.outline = run, outline(run.version_id)
        mails = {
            name for name, node in self.outline.nodes.items() if node.action == actions.own_name("email")
        }
        records = list(journal.skimmed(run, with_results_of=mails))
        self.steps = _steps(run, records)
        self.retries: list[Record] = []
        self.output: Any = None
        self.lists: dict[str, dict[Indexes, list[Any]]] = defaultdict(dict)  # the elements of each loop
        self.by_step: dict[str, list[Entry]] = defaultdict(list)
        self.elements = cache(self._elements)
        self._sort(records)

    def _sort(self, records: list[tuple[int, Record]]) -> None:
        latest: dict[Address, int] = {record.address: number for number, record in records}
        retried_by = None
        for number, record in records:
            if record.kind == Kind.RETRY:
                retried_by = record.by
                self.retries.append(record)
            elif record.kind == Kind.OUTPUT:
                self.output = record.output
            elif record.kind == Kind.ELEMENTS and record.status == State.SUCCEEDED:
                self.lists[record.step][record.at] = record.output
            elif outcome := self._outcome(record, is_latest := latest[record.address] == number):
                self.by_step[record.step].append(Entry(number, record, outcome, is_latest, retried_by))

    def _outcome(self, record: Record, is_latest: bool) -> str | None:
        if record.status == State.SUCCEEDED:
            if record.kind != Kind.ATTEMPT:
                return None
            is_mail = record.output and self.outline.nodes[record.step].action == actions.own_name("email")
            return "partly refused" if is_mail and refusals_in(record.output) else "succeeded"
        if record.status == State.RETRYING and (self.run.finished_at or not is_latest):
            return "failed"
        if record.status in _UNFINISHED:
            return (
                ("cancelled" if self.run.finished_at else _UNFINISHED[record.status]) if is_latest else None
            )
        return record.status.value

    def entries(self, node: Node) -> list[Entry]:
        """Return those of a step and of all steps inside it."""
        return [entry for each in node.and_below() for entry in self.by_step[each.name]]

    def _elements(self, node: Node) -> dict[Indexes, str]:
        """Return the outcome of each execution of a step. Outside a loop there is at most one."""
        depth, found = depth_of(node), dict[Indexes, str]()
        for entry in self.entries(node):
            at = entry.record.at[:depth]
            if entry.is_latest and (at not in found or _RANKS[entry.outcome] < _RANKS[found[at]]):
                found[at] = entry.outcome
        return found

    def not_started(self, node: Node) -> int:
        """Count the elements of a loop of which nothing is on record."""
        lists, depth = self.lists[node.name], depth_of(node) - node.repeats
        started = {at[:depth] for at in self.elements(node) if len(at) >= depth} if lists else ()
        return sum(map(len, lists.values())) - len(started)


def refusals_in(result: Any) -> dict[str, str]:
    """Return why the server refused each recipient that a mail did not reach."""
    refusals = result.get("refusals") if isinstance(result, dict) else None
    return {address: why.get("reason", "") for address, why in refusals.items()} if refusals else {}
