"""What a field of a step can read, worked out from a definition that is still being typed.

Nothing here may assume that the definition is valid. Saving does the strict check.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from fluxo.expressions import ExpressionError
from fluxo.schema.problems import Path
from fluxo.schema.references import Roots
from fluxo.schema.types import Types, record
from runs.actions.base import actions
from runs.workflows.outline import hiding
from runs.workflows.references import LOOP, element_schema

Draft = dict[str, Any]
_ON_EVERY_RESULT = "failed error skipped"


def _steps_in(holder: Any, key: str = "steps") -> list[Draft]:
    steps = holder.get(key) if isinstance(holder, dict) else None
    return [step if isinstance(step, dict) else {} for step in steps] if isinstance(steps, list) else []


def _own_result(step: Draft) -> dict[str, Any]:
    """Return the fields of one call or one pass through a block."""
    if inner := _steps_in(step):
        return {name: _result(each) for name, each in _by_name(inner, deep=False)}
    action, settings = actions.get(str(step.get("action"))), step.get("with")
    if action and action.Settings.model_config.get("extra") == "allow" and isinstance(settings, dict):
        return {name: {} for name in settings}
    return {name: {} for name in (action.result_fields if action else "").split()}


def _result(step: Draft) -> dict[str, Any]:
    fields: dict[str, Any] = _own_result(step) | ({"collected": {}} if "repeat" in step else {})
    one = {"properties": fields | record(_ON_EVERY_RESULT)["properties"]}
    return record(f"errors {_ON_EVERY_RESULT}", results={"items": one}) if "for_each" in step else one


def _by_name(steps: list[Draft], deep: bool = True) -> Iterator[tuple[str, Draft]]:
    """Yield the steps that can be read by name once these are over."""
    for step in steps:
        if isinstance(name := step.get("name"), str):
            yield name, step
        if deep and "for_each" not in step:
            yield from _by_name(_steps_in(step))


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
    handles_failure: bool = False

    def to_check(self) -> Roots:
        """Return the roots with results that may hold anything, since an action need not list its fields."""
        open_ended: Roots = {"Result": {}} if self.result_of else {}
        return self.roots | open_ended | {"Steps": {"properties": {name: {} for name in self.results}}}

    def to_offer(self) -> Roots:
        """Return the roots with the latest step first, as only the first few fields are shown."""
        return self.roots | {"Steps": {"properties": dict(reversed(self.results.items()))}}

    def _after(self, steps: list[Draft]) -> None:
        self.results |= {name: _result(step) for name, step in _by_name(steps)}

    def _put_first(self, name: str, schema: Any) -> None:
        self.roots = {name: schema} | hiding(self.roots, {name: schema})

    def go_to(self, holder: Any, path: Path) -> None:
        """Follow the path of a field from a workflow, a route or a block."""
        if path[:1] in (("on_failure",), ("output",)):
            self._after(_steps_in(holder))
        steps = _steps_in(holder, str(path[0])) if len(path) > 2 else []
        if steps and isinstance(index := path[1], int) and 0 <= index < len(steps):
            if holder.get("parallel", 1) == 1 or "for_each" in holder:
                self._after(steps[:index])
            self._enter(steps[index], path[2:])

    def _enter(self, step: Draft, path: Path) -> None:
        if path[0] == "for_each":
            return
        if "for_each" in step:
            self.loops.append(step)
            element = self._element(step["for_each"])
            self._put_first("Loop", LOOP)
            self._put_first(str(step.get("as") or "Each"), element)
        if path[0] == "when":
            return
        if "repeat" in step or path[0] == "repeat":
            self._put_first("Loop", LOOP)
            self.results[str(step.get("name"))] = {"properties": _own_result(step)}
        if path[0] in ("repeat", "fail_if"):
            self._after(_steps_in(step))
        if path[0] == "fail_if":
            self.result_of = str(step.get("name"))
            self._put_first("Result", {"properties": _own_result(step)})
        if path[0] == "steps":
            self.go_to(step, path)

    def _element(self, for_each: Any) -> Any:
        try:
            return element_schema(for_each, self.to_offer(), self.types)
        except ExpressionError:
            return {}


def readable_at(holder: Any, path: Path, roots: Roots, types: Types) -> Readable:
    readable = Readable(roots, types, {}, handles_failure=path[:1] == ("on_failure",))
    readable.go_to(holder, path)
    return readable
