"""What a field of a step can read, worked out from a definition that is still being typed.

Nothing here may assume that the definition is valid. Saving does the strict check.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from fluxo.expressions import ExpressionError
from fluxo.schema.problems import Path
from fluxo.schema.references import Roots
from fluxo.schema.types import Types
from runs.workflows.outline import hiding
from runs.workflows.references import LOOP, element_schema
from runs.workflows.result_schemas import Draft, pass_schema, result_schema, steps_in


def _by_name(steps: list[Draft]) -> Iterator[tuple[str, Draft]]:
    """Yield the steps that can be read by name once these are over."""
    for step in steps:
        if isinstance(name := step.get("name"), str):
            yield name, step
        if "for_each" not in step:
            yield from _by_name(steps_in(step))


@dataclass
class Readable:
    """The roots and the earlier steps at one place in a workflow's or a route's steps."""

    roots: Roots
    types: Types
    results: dict[str, Any]
    result_of: str | None = None  # the step whose result is {Result}
    loops: list[Draft] = field(
        default_factory=list
    )  # the steps with `for_each` around the place, outermost first
    in_round: bool = False  # {Loop} is that of a `repeat`
    handles_failure: bool = False

    def all_roots(self) -> Roots:
        """Return the roots with the latest step first, as only the first few fields are shown."""
        return self.roots | {"Steps": {"properties": dict(reversed(self.results.items()))}}

    def _after(self, steps: list[Draft]) -> None:
        self.results |= {name: result_schema(step) for name, step in _by_name(steps)}

    def _put_first(self, name: str, schema: Any) -> None:
        self.roots = {name: schema} | hiding(self.roots, {name: schema})

    def go_to(self, holder: Any, path: Path) -> None:
        """Follow the path of a field from a workflow, a route or a block."""
        if path[:1] in (("on_failure",), ("output",)):
            self._after(steps_in(holder))
        steps = steps_in(holder, str(path[0])) if len(path) > 2 else []
        if steps and isinstance(index := path[1], int) and 0 <= index < len(steps):
            if holder.get("parallel", 1) == 1 or "for_each" in holder:
                self._after(steps[:index])
            self._enter(steps[index], path[2:])

    def _enter(self, step: Draft, path: Path) -> None:
        if path[0] == "for_each":
            return
        if "for_each" in step:
            self.loops.append(step)
            self.in_round = False
            element = self._element(step["for_each"])
            self._put_first("Loop", LOOP)
            self._put_first(str(step.get("as") or "Each"), element)
        if path[0] == "when":
            return
        if "repeat" in step or path[0] == "repeat":
            self.in_round = True
            self._put_first("Loop", LOOP)
            self.results[str(step.get("name"))] = pass_schema(step)
        if path[0] in ("repeat", "fail_if"):
            self._after(steps_in(step))
        if path[0] == "fail_if":
            self.result_of = str(step.get("name"))
            self._put_first("Result", pass_schema(step))
        if path[0] == "steps":
            self.go_to(step, path)

    def _element(self, for_each: Any) -> Any:
        try:
            return element_schema(for_each, self.all_roots(), self.types)
        except ExpressionError:
            return {}


def readable_at(holder: Any, path: Path, roots: Roots, types: Types) -> Readable:
    readable = Readable(roots, types, {}, handles_failure=path[:1] == ("on_failure",))
    readable.go_to(holder, path)
    return readable
