"""XML and form data are coerced to types: the webhook's `schema`, and those of the route it takes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from django.utils import timezone

from fluxo import expressions
from fluxo.schema.problems import Path
from triggers.kinds.webhook.shapes import Shape, is_blank, is_leaf
from triggers.pipeline import Incoming, Plan
from triggers.pipeline.cases import Case
from triggers.pipeline.plans import RoutePlan


def path_in_item(plan: Plan, template: Any) -> Path | None:
    """Return where a template points, if it is one reference to the item and nothing else."""
    references = expressions.parse_template(template).references if isinstance(template, str) else ()
    if len(references) != 1 or references[0].source != template.strip():
        return None
    reads_item = any(references[0].starts_at(name) for name in ("Item", *plan.item_names))
    return tuple(references[0].path[1:]) if reads_item else None


def demands(plan: Plan, route: RoutePlan) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Return the schemas that a route's parameters have, each with the place in the item that it gets."""
    declared = route.program.content.parameters if route.program else {}
    if route.spec.parameter in declared:
        yield (), plan.item_schema_of(route)
    for name, template in route.spec.parameters.items():
        if name in declared and (path := path_in_item(plan, template)) is not None:
            yield path, declared[name].json_schema


class Coercion:
    def __init__(self, plan: Plan) -> None:
        self._plan, types = plan, plan.catalog.types
        self._whole = Shape.of(types, plan.settings.json_body_schema or {})
        self._batch = path_in_item(plan, plan.spec.items)
        self._routes = [
            (route.spec.filter, [(path, Shape.of(types, schema)) for path, schema in demands(plan, route)])
            for route in plan.routes
        ]

    def whole(self, data: Any) -> Any:
        data = self._whole.give(data)
        if not self._batch:
            return data
        name = self._batch[-1]
        return _changed(data, self._batch[:-1], lambda parent: _with_list(parent, name))

    def item(self, event: Incoming) -> Any:
        """Coerce an item for the first route whose filter holds for the result."""
        for condition, shapes in self._routes:
            item = event.item
            for path, shape in shapes:
                item = _changed(item, path, shape.give)
            if condition is None or self._holds(condition, replace(event, item=item)):
                return item
        return event.item

    def _holds(self, condition: str, event: Incoming) -> bool:
        case = Case(self._plan, event, timezone.now())
        return hasattr(case, "scope") and expressions.parse(condition).test(case.scope).holds


def _with_list(parent: Any, name: str | int) -> Any:
    if is_blank(parent) or (isinstance(parent, dict) and is_leaf(parent)):
        return {**(parent if isinstance(parent, dict) else {}), name: []}
    return _changed(
        parent, (name,), lambda one: one if isinstance(one, list) else [] if is_blank(one) else [one]
    )


def _changed(data: Any, path: Path, change: Callable[[Any], Any]) -> Any:
    """Return a copy with the value at `path` changed, if there is one. Names match as they do in references."""
    if not path:
        return change(data)
    step = path[0]
    if isinstance(step, int):
        elements = data if isinstance(data, list) else [data]
        return [_changed(each, path[1:], change) if n == step else each for n, each in enumerate(elements)]
    if not isinstance(data, dict):
        return data
    name = step if step in data else next((key for key in data if key.casefold() == step.casefold()), None)
    return data if name is None else data | {name: _changed(data[name], path[1:], change)}
