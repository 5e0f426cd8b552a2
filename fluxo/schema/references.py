"""Which fields an expression or a template can read, and whether its references name them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from fluxo import expressions, jsontext
from fluxo.schema.problems import Path, Problem, unknown
from fluxo.schema.types import Types

Roots = dict[str, Any]  # names that a reference can start at, each with its schema
_MOST_FIELDS = 300
_DEEPEST = 5


def reference_problem(reference: expressions.Reference, roots: Roots, types: Types) -> Problem | None:
    """Check a reference.

    An unknown root is an error; a field that its type lacks may still arrive, and is a warning.
    """
    root = next((name for name in roots if reference.starts_at(name)), None)
    if root is None:
        return Problem((), f"{reference.source}: {unknown('parameter or root', reference.root, roots)}")
    lacking = types.lacks(roots[root], reference.path[1:])
    return Problem((), f"{reference.source}: {lacking}", is_warning=True) if lacking else None


def check(source: str, is_template: bool, roots: Roots, types: Types) -> list[Problem]:
    try:
        found = expressions.references_in(source) if is_template else expressions.parse(source).references
        return list(filter(None, (reference_problem(each, roots, types) for each in found)))
    except expressions.ExpressionError as error:
        return [Problem((), f"{error}.")]


def paths(root: str, schema: Any, types: Types) -> Iterator[tuple[str, Path]]:
    """Yield the references from one root into its schema, each with its path below that root."""

    def below(reference: str, path: Path, schema: Any) -> Iterator[tuple[str, Path]]:
        yield f"{{{reference}}}", path
        schema = types.resolve(schema) if len(path) < _DEEPEST else {}
        if "items" in schema:
            yield from below(f"{reference}[0]", (*path, 0), schema["items"])
        for name, own in schema.get("properties", {}).items():
            step = f".{name}" if name.isidentifier() else f"[{jsontext.dumps(name)}]"
            yield from below(reference + step, (*path, name), own)

    return islice(below(root, (), schema), _MOST_FIELDS)


def fields(roots: Roots, types: Types) -> list[str]:
    return [reference for root, schema in roots.items() for reference, _ in paths(root, schema, types)]


def shape_of(value: Any) -> dict[str, Any]:
    """Return just enough of a schema to offer the fields of a value that was received."""
    if isinstance(value, dict):
        return {"properties": {name: shape_of(own) for name, own in islice(value.items(), _MOST_FIELDS)}}
    return {"items": shape_of(value[0])} if isinstance(value, list) and value else {}
