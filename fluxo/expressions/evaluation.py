"""The state of one evaluation: what it has seen, and what is left of its budget."""

from collections.abc import Iterable
from typing import Any

from fluxo import jsontext
from fluxo.expressions.errors import EvaluationError
from fluxo.expressions.scope import Scope

MAX_WORK = 1_000_000
MAX_SIZE = 64 * 1024**2
# What costs as much as one operation, which is one clause for one element.
BYTES_PER_OPERATION = 256
ELEMENTS_PER_OPERATION = 4
_SCALAR_SIZE = 8


def size_of(value: Any) -> int:
    """About the length of the value as JSON. A part that is there twice counts twice, as it does once stored."""
    if isinstance(value, str):
        return len(value)
    return len(jsontext.encode(value)) if isinstance(value, list | dict) else _SCALAR_SIZE


class Evaluation:
    """Work is counted, not timed, so an expression passes or fails alike on every machine and in a backtest.

    Reading and comparing what is already there counts only where it is repeated per element. Elsewhere the
    length of the expression bounds it.
    """

    __slots__ = ("elements", "patterns", "scope", "trace", "work", "zone")

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.zone = scope.zone
        self.trace: dict[Any, Any] = {}  # by node, its latest value
        # For each per-element function that is under way: the node of its list, the index, and the element.
        self.elements: list[tuple[Any, int, Any]] = []
        self.patterns: set[str] = set()  # those whose compiling is paid for
        self.work = 0.0

    def spend(self, operations: float = 0, *, elements: int = 0, size: int = 0) -> None:
        self.work += operations + elements / ELEMENTS_PER_OPERATION + size / BYTES_PER_OPERATION
        if self.work > MAX_WORK:
            raise EvaluationError(f"the work is past the limit of {MAX_WORK:,} operations")

    def read(self, values: Iterable[Any]) -> None:
        """Pays for going through these values, if that is repeated per element."""
        if self.elements:
            for value in values:
                if isinstance(value, list | dict):
                    self.spend(size=size_of(value) * ELEMENTS_PER_OPERATION)
                elif isinstance(value, str) and len(value) > BYTES_PER_OPERATION:
                    self.spend(size=len(value))

    def make(self, size: int, so_far: int = 0) -> int:
        """Pays for a new value, or for a further part of one. Returns the value's size with that part."""
        if so_far + size > MAX_SIZE:
            raise EvaluationError(f"a value is larger than the limit of {MAX_SIZE // 1024**2} MB")
        self.spend(size=size)
        return so_far + size

    def collect(self, values: Iterable[Any]) -> list[Any]:
        """The values as a list, refused as soon as it grows too large."""
        collected, size = [], 0
        for value in values:
            size = self.make(size_of(value) + 1, size)
            collected.append(value)
        return collected
