"""Drops non-matches cheaply in imports and schedules, where most contacts fail the condition.

A condition is tested one `and` part at a time, and each part once for all events that agree on what it reads.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from django.utils import timezone

from fluxo import expressions, jsontext
from fluxo.expressions import Expression, Scope, files
from fluxo.expressions.evaluation import MAX_WORK
from fluxo.expressions.scope import member
from triggers.models import Verdict
from triggers.pipeline import Incoming, Plan, tallies
from triggers.pipeline.cases import Case

# Whether it starts at the contact (or else at the item), and the steps from there.
Path = tuple[bool, tuple[str | int, ...]]


class Prefilter:
    """Filters one list of events for any number of rules, which share the work of reading them."""

    def __init__(self, events: Sequence[Incoming]) -> None:
        self._events = events
        self._columns: dict[Path, list[bytes]] = {}

    def kept(self, plan: Plan, positions: Sequence[int] | None = None) -> list[Incoming]:
        """Return the events, or those at `positions`, but for those that the pipeline is certain to filter out."""
        positions = range(len(self._events)) if positions is None else positions
        return [self._events[at] for at in self._undecided(plan, positions)]

    def _undecided(self, plan: Plan, positions: Sequence[int]) -> Sequence[int]:
        if (
            not (positions and (source := plan.spec.condition))
            or plan.spec.subject
            or "campaign_link" in source
        ):
            return positions
        condition, case = expressions.parse(source), Case(plan, self._events[positions[0]], timezone.now())
        if case.error or any(reference.starts_at("Event") for reference in condition.references):
            return positions
        parts, names, unsure = condition.conjuncts(), ("Item", *plan.item_names), list[int]()
        for part in parts:
            keys = self._keys(part, names, positions)
            examples = dict(zip(keys, positions, strict=True))
            holds = self._test(part, case.scope, names, examples, MAX_WORK / len(parts))
            if None in holds.values():
                unsure += [at for at, key in zip(positions, keys, strict=True) if holds[key] is None]
            if not (positions := [at for at, key in zip(positions, keys, strict=True) if holds[key]]):
                break
        return sorted([*unsure, *positions])

    def _test(
        self, part: Expression, scope: Scope, names: Sequence[str], examples: dict[Any, int], budget: float
    ) -> dict[Any, bool | None]:
        """None is for the pipeline to decide: an error, or so much work that the whole condition may be one."""
        scope, holds = replace(scope, values=(values := dict(scope.values))), {}
        for key, at in examples.items():
            values["Contact"] = (event := self._events[at]).contact
            for name in names:
                values[name] = event.item
            outcome = part.test(scope)
            holds[key] = None if outcome.error or outcome.run.work > budget else outcome.holds
        return holds

    def _keys(self, part: Expression, item_names: Sequence[str], positions: Sequence[int]) -> list[Any]:
        """Return a key for each of these events. Events with the same key look alike to this part."""
        paths = {
            (each.starts_at("Contact"), tuple(takewhile(_is_stored, each.path[1:])))
            for each in part.references
            if any(map(each.starts_at, ("Contact", *item_names)))
        }
        columns = [list(map(self._column(path).__getitem__, positions)) for path in paths]
        if len(columns) == 1:
            return columns[0]
        return list(zip(*columns, strict=True)) if columns else [None] * len(positions)

    def _column(self, path: Path) -> list[bytes]:
        """Return each event's value as JSON, which tells 1 from 1.0 and from true."""
        if path not in self._columns:
            in_contact, steps = path
            values = [event.contact if in_contact else event.item for event in self._events]
            for step in steps:
                values = [
                    each[step] if type(each) is dict and step in each else member(each, step)
                    for each in values
                ]
            self._columns[path] = list(map(jsontext.encode, values))
        return self._columns[path]


def _is_stored(step: str | int) -> bool:
    """A file's content is not in the event, so the file stands for it."""
    return str(step).casefold() != files.CONTENT


def count_prefiltered(prefiltered: dict[int, int]) -> None:
    """Add the prefiltered events to each trigger's tally."""
    tallies.add(tallies.Counts({(pk, Verdict.FILTERED, None): n for pk, n in prefiltered.items() if n}))
