"""The shape of a version: which steps it has, and how they nest and repeat.

It is read from the stored definition alone, so a run can be shown after the package of its action is gone.
"""

from collections.abc import Iterator
from typing import Any

from fluxo.schema.problems import Path


def hiding(outer: dict[str, Any], inner: dict[str, Any]) -> dict[str, Any]:
    """Join two sets of names. References ignore case, so hiding does too."""
    hidden = {name.casefold() for name in inner}
    return {name: value for name, value in outer.items() if name.casefold() not in hidden} | inner


class Node:
    """One named step, at its place in the definition."""

    def __init__(self, step: dict[str, Any], place: Path, parent: "Node | None") -> None:
        self.name: str = step["name"]
        self.action: str | None = step.get("action")
        self.place, self.parent = place, parent
        self.has_when, self.has_fail_if = bool(step.get("when")), bool(step.get("fail_if"))
        self.loops, self.repeats = "for_each" in step, "repeat" in step
        self.collects = "collect" in step.get("repeat", ())
        self.element_name: str = step.get("as", "Each")
        self.parallel: int = step.get("parallel", 1)
        self.continues = step.get("on_error") == "continue"
        self.handles_failure = place[0] == "on_failure"
        # These hold for a step if they hold for a block around it.
        self.sensitive: bool = bool(step.get("sensitive") or (parent and parent.sensitive))
        self.tolerated: bool = bool(self.continues or (parent and parent.tolerated))
        self.in_loop: bool = bool(parent and (parent.loops or parent.in_loop))
        self.children = _nodes(step.get("steps", ()), (*place, "steps"), self)

    @property
    def side_by_side(self) -> bool:
        """Whether this block's steps go at once, so that none of them can read another."""
        return self.parallel > 1 and not self.loops

    def and_above(self) -> Iterator["Node"]:
        """Yield this step and the blocks around it, innermost first."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def and_below(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.and_below()

    def readable(self) -> Iterator["Node"]:
        """Yield the steps that can be read by name once this one is over."""
        yield self
        for child in () if self.loops else self.children:
            yield from child.readable()


def _nodes(steps: Any, place: Path, parent: Node | None) -> list[Node]:
    return [Node(step, (*place, index), parent) for index, step in enumerate(steps)]


class Outline:
    def __init__(self, definition: dict[str, Any]) -> None:
        self.steps = _nodes(definition["steps"], ("steps",), None)
        self.on_failure = _nodes(definition.get("on_failure", ()), ("on_failure",), None)
        self.has_output = "output" in definition
        self.nodes = {node.name: node for top in (*self.steps, *self.on_failure) for node in top.and_below()}

    def uses(self, action: str) -> bool:
        return any(node.action == action for node in self.nodes.values())
