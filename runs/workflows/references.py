"""What the steps of a workflow read, and whether it is there when they do."""

from collections.abc import Iterator, Sequence
from typing import Any

from fluxo import expressions
from fluxo.core.catalog import Catalog
from fluxo.expressions import Expression, Reference
from fluxo.schema import specs
from fluxo.schema.problems import Path, Problem, unknown, value_at
from fluxo.schema.references import Roots, reference_problem
from fluxo.schema.types import Types, record
from runs.workflows.outline import Node, Outline, hiding
from runs.workflows.result_schemas import pass_schema, result_schema
from runs.workflows.spec import Content
from runs.workflows.steps import Step

LOOP = record("index")
_RESULT: dict[str, Any] = {}  # tells {Result} from a parameter of that name
_ONLY_WITHIN = {
    "each": "exists only inside a `for_each` without `as`",
    "loop": "exists only inside a `for_each` or a `repeat`",
    "result": "exists only in `fail_if`",
}


def templates_of(step: Step) -> Iterator[tuple[Path, Any]]:
    """Yield what a step's own keys hold of templates, each with its key. A block's steps are left out."""
    if step.settings is not None:
        yield from specs.templates(step.settings, ("with",))
    yield ("for_each",), step.for_each
    yield ("repeat", "collect"), step.repeat.collect if step.repeat else None


def expressions_of(step: Step) -> Iterator[tuple[Path, Expression]]:
    """Yield the placeholders in a step's templates, and its conditions, each with its key."""
    for key, structure in templates_of(step):
        yield from ((key, each) for each in expressions.placeholders_in(structure))
    until = step.repeat.until if step.repeat else None
    conditions: dict[Path, str | None] = {
        ("when",): step.when,
        ("fail_if",): step.fail_if,
        ("repeat", "until"): until,
    }
    yield from ((key, expressions.parse(source)) for key, source in conditions.items() if source)


def references_of(step: Step) -> Iterator[tuple[Path, Reference]]:
    return ((key, each) for key, expression in expressions_of(step) for each in expression.references)


def element_schema(for_each: Any, roots: Roots, types: Types) -> Any:
    """Return the schema of the elements if `for_each` is one reference to a typed list, else {}."""
    parts = expressions.parse_template(for_each).parts if isinstance(for_each, str) else ()
    if len(parts) != 1 or not isinstance(reference := getattr(parts[0], "root", None), Reference):
        return {}
    schema: Any = {"properties": roots}
    for name in (*reference.path, 0):
        schema = types.resolve(schema)
        fields = {key.casefold(): own for key, own in schema.get("properties", {}).items()}
        schema = schema.get("items") if isinstance(name, int) else fields.get(name.casefold())
    return schema or {}


def _by_name(nodes: Sequence[Node]) -> dict[str, Node]:
    return {each.name.casefold(): each for node in nodes for each in node.readable()}


class ReferenceCheck:
    """Walks the steps in their order, knowing at each key which roots and steps can be read."""

    def __init__(self, content: Content, catalog: Catalog) -> None:
        self.content, self.catalog = content, catalog
        self.outline = Outline(data := content.data())
        self.steps = {step.name: step for _, step in content.placed_steps()}
        self.written = {name: value_at(data, node.place) for name, node in self.outline.nodes.items()}
        self.nodes = {name.casefold(): node for name, node in self.outline.nodes.items()}

    def problems(self, roots: Roots) -> Iterator[Problem]:
        yield from self._of_steps([*self.outline.steps, *self.outline.on_failure], roots, {})
        for reference in expressions.references_in(self.content.output):
            found = self._of_reference(reference, None, roots, _by_name(self.outline.steps))
            yield from (problem.under("output") for problem in found)

    def _of_steps(self, nodes: list[Node], roots: Roots, earlier: dict[str, Node]) -> Iterator[Problem]:
        for node in nodes:
            yield from self._of_step(node, roots, earlier)
            if not (node.parent and node.parent.side_by_side):
                earlier = earlier | _by_name([node])

    def _of_step(self, node: Node, roots: Roots, earlier: dict[str, Node]) -> Iterator[Problem]:
        step = self.steps[node.name]
        per_element = roots
        if node.loops:
            element = element_schema(step.for_each, roots, self.catalog.types)
            per_element = hiding(roots, {"Loop": LOOP, node.element_name: element})
        inside = hiding(per_element, {"Loop": LOOP}) if node.repeats else per_element
        before = earlier | {node.name.casefold(): node} if node.repeats else earlier
        after = before | _by_name(node.children)
        readable: dict[Any, tuple[Roots, dict[str, Node]]] = {
            "for_each": (roots, earlier),
            "when": (per_element, earlier),
            "with": (inside, before),
            "fail_if": (hiding(inside, {"Result": _RESULT}), after),
            "repeat": (inside, after),
        }
        for key, reference in references_of(step):
            found = list(self._of_reference(reference, node, *readable[key[0]]))
            if key == ("when",) and not found:
                found += self._null_if_skipped(reference, step.when or "")
            yield from (problem.under(*node.place, *key) for problem in found)
        yield from self._of_steps(node.children, inside, before)

    def _of_reference(
        self, reference: Reference, reader: Node | None, roots: Roots, earlier: dict[str, Node]
    ) -> Iterator[Problem]:
        if problem := reference_problem(reference, roots, self.catalog.types):
            where = None if problem.is_warning else _ONLY_WITHIN.get(reference.root.casefold())
            yield Problem((), f"{reference.source}: {reference.root} {where}.") if where else problem
        elif (name := step_named_by(reference)) and name.casefold() not in earlier:
            yield self._unreadable(reference, name, reader, earlier)
        elif name:
            yield from self._of_result(reference, earlier[name.casefold()], reference.path[2:], reader)
        elif reader and reference.starts_at("Result") and roots.get("Result") is _RESULT:
            yield from self._of_result(reference, reader, reference.path[1:], reader)

    def _of_result(
        self, reference: Reference, node: Node, path: Path, reader: Node | None
    ) -> Iterator[Problem]:
        """A step reads one pass of its own result, also where later steps get a loop's."""
        is_own = reader is not None and node in reader.and_above()
        schema = (pass_schema if is_own else result_schema)(self.written[node.name], self.catalog)
        if lacking := self.catalog.types.lacks(schema, path):
            fields = f' The result of "{node.name}" has {", ".join(schema["properties"])}.'
            is_first = self.catalog.types.lacks(schema, path[:1]) is not None
            yield Problem((), f"{reference.source}: {lacking}{fields * is_first}", is_warning=True)

    def _unreadable(
        self, reference: Reference, name: str, reader: Node | None, earlier: dict[str, Node]
    ) -> Problem:
        around = list(reader.and_above()) if reader else []
        node = self.nodes.get(name.casefold())
        for outer in list(node.and_above())[1:] if node else ():
            if outer.loops and outer not in around:
                why = f"runs once per element: read it in {{Steps.{outer.name}.results}}"
                return Problem((), f'{reference.source}: The step "{name}" {why}.')
            if outer in around[1:] and outer.side_by_side and node not in around:
                why = f'runs at the same time as this one, since "{outer.name}" is parallel'
                return Problem((), f'{reference.source}: The step "{name}" {why}.')
            if outer in around:
                break
        # The release saved these with a warning, so its files must still apply.
        said = unknown("earlier step", name, (each.name for each in earlier.values()))
        if node:
            said = f'There is no earlier step "{name}": it has not run yet when this is read.'
        return Problem((), f"{reference.source}: {said}", is_warning=True)

    def _null_if_skipped(self, reference: Reference, when: str) -> Iterator[Problem]:
        node = self.nodes.get((step_named_by(reference) or "").casefold())
        always_there = reference.path[2:] in (("skipped",), ("failed",), ("error",))
        is_tested = node and f"{{steps.{node.name}.skipped}}".casefold() in when.casefold()
        if node and node.has_when and not (node.loops or always_there or is_tested):
            said = f'{reference.source} is null when the step "{node.name}" is skipped.'
            yield Problem((), said, is_warning=True)


def step_named_by(reference: Reference) -> str | None:
    return str(reference.path[1]) if reference.starts_at("Steps") and len(reference.path) > 1 else None
