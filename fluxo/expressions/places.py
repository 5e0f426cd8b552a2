"""Finds the path of the value that an evaluation failed on, such as Order.lines[3].price."""

from typing import Any

from fluxo import jsontext
from fluxo.expressions import nodes
from fluxo.expressions.errors import MismatchError
from fluxo.expressions.evaluation import Evaluation

# The elements of their results are those of their first argument.
_SELECTING = ("filter", "sort", "reverse", "slice", "unique")


def of_error(error: MismatchError, node: nodes.Node, run: Evaluation) -> str | None:
    """The path of the error's first value; failing that, of the element at which the error came."""
    depth, culprit = len(run.elements), error.values[0]
    seen = [(part, run.trace[part]) for part in node.operands or [node] if part in run.trace]
    for part, value in seen:
        if value is culprit and isinstance(part, nodes.Reference):
            return _of_reference(part, run, depth)
    for part, value in seen:
        if isinstance(value, list) and (index := _index_of(culprit, value)) is not None:
            return _of_element(part, index, run, depth)
    return _of_each(run, depth) if depth else None


def _index_of(wanted: Any, values: list[Any]) -> int | None:
    return next((index for index, value in enumerate(values) if value is wanted), None)


def _steps(path: tuple[str | int, ...]) -> str:
    return "".join(
        f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{jsontext.dumps(step)}]"
        for step in path
    )


def _of_reference(reference: nodes.Reference, run: Evaluation, depth: int) -> str:
    start = _of_each(run, depth) if depth and reference.is_each else reference.root
    return start + _steps(reference.path[1:])


def _of_each(run: Evaluation, depth: int) -> str:
    source, index, _ = run.elements[depth - 1]
    return _of_element(source, index, run, depth - 1)


def _of_element(source: nodes.Node, index: int, run: Evaluation, depth: int) -> str:
    if isinstance(source, nodes.Reference):
        return f"{_of_reference(source, run, depth)}[{index}]"
    if isinstance(source, nodes.Call) and source.function.name in _SELECTING:
        origin = source.operands[0]
        if (before := _index_of(run.trace[source][index], run.trace[origin])) is not None:
            return _of_element(origin, before, run, depth)
    if isinstance(source, nodes.Call) and source.function.name == "map":
        origin, each = source.operands
        if isinstance(each, nodes.Reference) and each.is_each:
            return _of_element(origin, index, run, depth) + _steps(each.path[1:])
    return f"{source.source}[{index}]"
